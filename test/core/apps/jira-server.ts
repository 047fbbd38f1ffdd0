import express from 'express';
import { faultOf, isDocument } from './jira-api.ts';
import { listen } from './listen.ts';

const EMAIL = 'bot@example.com';
const TOKEN = 'jira-token-5f1c9a77';
/** A token with scopes works only below the gateway's path, and the other only at the site. */
const SCOPED_TOKEN = 'jira-scoped-token-81d0be42';
const GATEWAY = '/ex/jira/11111111-2222-3333-4444-555555555555';
const STATUSES = [
  { name: 'To Do', statusCategory: { key: 'new' } },
  { name: 'In Progress', statusCategory: { key: 'indeterminate' } },
  { name: "Won't Do", statusCategory: { key: 'done' } },
  { name: 'Done', statusCategory: { key: 'done' } },
];

export const textOf = (node) => node.text ?? node.content.map(textOf).join('\n');

/**
 * A Jira Cloud site with one project, OPS. Requests that break Atlassian's description or Jira's limits get a 400 and
 * are listed in `invalid`. `failNext('POST /issue', how)` spoils one request: `how` is a status, `{status, headers}`,
 * 'lose request' or 'lose reply'.
 */
export async function startJira() {
  const faults = [];
  const jira = {
    issues: [],
    invalid: [],
    requests: [],
    /** While true, new issues stay out of every search. */
    searchLags: false,
    permitted: true,
    failNext: (route, how, times = 1) => faults.push({ route, how, times }),
    addIssue(fields) {
      const number = ++lastNumber;
      const issue = { id: `${10_000 + number}`, key: `OPS-${number}`, comments: [], searchable: !jira.searchLags };
      jira.issues.push(Object.assign(issue, { fields: { labels: [], status: STATUSES[0], ...fields } }));
      return issue;
    },
  };
  let lastNumber = 0;
  const app = express().use(express.json({ limit: '1mb' }));
  const refuse = (status, message) => [status, { errorMessages: [message], errors: {} }];

  function route(name, handle) {
    const [method, path] = name.split(' ');
    app[method.toLowerCase()]([`/rest/api/3${path}`, `${GATEWAY}/rest/api/3${path}`], (request, response) => {
      jira.requests.push({ route: name, atMs: performance.now() });
      const fault = faults.find((f) => f.route === name && f.times > 0);
      if (fault) fault.times--;
      const how = fault?.how;
      if (how === 'lose request') return request.socket.destroy();
      if (how && how !== 'lose reply') {
        return response
          .status(how.status ?? how)
          .set(how.headers ?? {})
          .json({ errorMessages: ['Not now.'] });
      }
      const [status, body] = answer(path, request, handle);
      if (how) request.socket.destroy();
      else response.status(status).json(body);
    });
  }

  function answer(path, request, handle) {
    const invalid =
      faultOf(`/rest/api/3${path.replace(':id', '{issueIdOrKey}')}`, request) ??
      (path.startsWith('/issue') && overLimit(request.body));
    if (invalid) {
      jira.invalid.push(`${request.method} ${path}: ${invalid}`);
      return refuse(400, invalid);
    }
    // Where it can, Jira serves a wrong token as an anonymous visitor.
    const token = request.path.startsWith(GATEWAY) ? SCOPED_TOKEN : TOKEN;
    const signedIn = request.get('authorization') === `Basic ${btoa(`${EMAIL}:${token}`)}`;
    if (!signedIn && path === '/myself') return refuse(401, 'Not signed in.');
    const visible = signedIn ? jira.issues : [];
    const issue = visible.find(({ id, key }) => [id, key].includes(request.params.id));
    if (request.params.id && !issue) return refuse(404, 'No such issue.');
    return handle(request, issue, visible);
  }

  route('GET /myself', () => [200, { accountId: '1' }]);
  route('GET /mypermissions', ({ query }) => {
    if (query.projectKey !== 'OPS') return refuse(404, 'No such project.');
    const granted = query.permissions.split(',').map((name) => [name, { havePermission: jira.permitted }]);
    return [200, { permissions: Object.fromEntries(granted) }];
  });
  route('POST /search/jql', ({ body }, _, visible) => {
    const indexed = visible.filter((issue) => issue.searchable);
    const label = /^labels = "([\w-]+)" ORDER BY created ASC$/.exec(body.jql)?.[1];
    if (!label && body.jql !== 'project = "OPS" ORDER BY key DESC') return refuse(400, 'Bad JQL.');
    const found = label ? indexed.filter(({ fields }) => fields.labels.includes(label)) : indexed.toReversed();
    return [200, { issues: found.slice(0, body.maxResults).map(({ id, key }) => ({ id, key })) }];
  });
  route('POST /issue', ({ body: { fields } }) => {
    if (fields.issuetype.name !== 'Task') return [400, { errors: { issuetype: 'No such type.' } }];
    const { id, key } = jira.addIssue(fields);
    return [201, { id, key }];
  });
  route('GET /issue/:id', (_, { id, key, fields }) => {
    return [200, { id, key, fields, transitions: STATUSES.map((to, at) => ({ id: `${at}`, to })) }];
  });
  route('PUT /issue/:id', ({ body }, { fields }) => {
    Object.assign(fields, body.fields);
    for (const { add, remove } of body.update.labels) {
      fields.labels = fields.labels.filter((label) => label !== (add ?? remove)).concat(add ?? []);
    }
    return [204];
  });
  route('POST /issue/:id/transitions', ({ body }, { fields }) => {
    fields.status = STATUSES[body.transition.id];
    return [204];
  });
  route('GET /issue/:id/comment', ({ query }, { comments }) => {
    const ordered = query.orderBy === '-created' ? comments.toReversed() : comments;
    const page = ordered.slice(Number(query.startAt)).slice(0, Number(query.maxResults));
    return [200, { comments: page.map((body) => ({ body })), total: comments.length }];
  });
  route('POST /issue/:id/comment', ({ body }, { comments }) => [201, { id: `${comments.push(body.body)}` }]);
  app.use((request, response) => {
    jira.invalid.push(`${request.method} ${request.path}: no such operation`);
    response.sendStatus(404);
  });

  const { url, close } = await listen(app);
  const vault = {
    ATLASSIAN_SITE: url,
    ATLASSIAN_EMAIL: EMAIL,
    ATLASSIAN_TOKEN: TOKEN,
    JIRA_PROJECT: 'OPS',
    JIRA_BATCH_SECONDS: '0',
  };
  const scoped = { ATLASSIAN_SITE: url + GATEWAY, ATLASSIAN_TOKEN: SCOPED_TOKEN };
  return Object.assign(jira, { vault, scoped, close });
}

/** The limits that the description leaves to prose. */
function overLimit({ fields, body } = {}) {
  if (fields && !/^[^\r\n]{1,255}$/.test(fields.summary.trim())) return 'bad summary';
  if (fields?.labels?.some((label) => !/^\S{1,255}$/.test(label))) return 'bad label';
  const document = fields?.description ?? body;
  if (document && !isDocument(document)) return 'not a document of plain text';
  if (document && JSON.stringify(document).length > 32_767) return 'text too long';
}
