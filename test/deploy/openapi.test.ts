import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Validator } from '@seriousme/openapi-schema-validator';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { expect } from 'chai';
import { ADMIN_ANSWERS } from '../../scripts/openapi/answers.ts';
import { DOCUMENTS } from '../../scripts/openapi/apis.ts';
import { describe as describeRoutes } from '../../scripts/openapi/document.ts';
import { boxes, folders, freePort } from '../support.ts';

const read = (path) => JSON.parse(readFileSync(path, 'utf8'));

/** Sends requests by their route's name, and holds each request and its reply to the document. */
function checkedApi(path, send) {
  // The published schemas let an answer gain fields. Here, a field that they leave out is a fault.
  const { paths, components } = JSON.parse(readFileSync(path, 'utf8'), (_, value) =>
    value?.properties ? { additionalProperties: false, ...value } : value,
  );
  const ajv = new Ajv2020({ strict: false, validateFormats: false });
  const fits = (schema, value) => ajv.validate({ ...schema, components }, value);
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method: method.toUpperCase(), ...operation })),
  );
  const untried = new Set(routes.map(({ operationId }) => operationId));

  async function call(name, { id = '', query = '', body, status = 200 } = {}) {
    const { method, path, requestBody, responses } = routes.find(({ operationId }) => operationId === name);
    const reply = await send(method, path.replace(/\{\w+\}/, encodeURIComponent(id)) + query, body);
    expect(reply.status, `${name}: ${reply.text.slice(0, 200)}`).to.equal(status);
    if (requestBody && (body || requestBody.required))
      expect(fits(Object.values(requestBody.content)[0].schema, body), name).to.equal(status !== 400);
    const type = reply.headers['content-type'].split(';')[0];
    const value = type === 'application/json' ? reply.json : reply.text;
    expect(responses[status]?.content, name).to.have.property(type);
    expect(fits(responses[status].content[type].schema, value), `${name}: ${ajv.errorsText()}`).to.equal(true);
    for (const header in responses[status].headers) expect(reply.headers).to.have.property(header.toLowerCase());
    if (status === 200) untried.delete(name);
    return value;
  }
  return { call, untried };
}

describe('the OpenAPI documents', () => {
  const { start } = boxes();
  const makeFolder = folders();

  for (const [path, make] of Object.entries(DOCUMENTS)) {
    it(`${path} is what the routes give (if not, run: npm run openapi)`, () => {
      expect(read(path)).to.eql(JSON.parse(JSON.stringify(make())));
    });

    it(`${path} is valid OpenAPI 3.1`, async () => {
      const validator = new Validator();
      expect(await validator.validate(read(path))).to.eql({ valid: true });
      expect(validator.version).to.equal('3.1');
    });
  }

  it('cannot be made while a route has no answer, or an answer no route', () => {
    const route = { method: 'get', path: '/api/new', summary: '', errors: [] };
    expect(() => describeRoutes([route], ADMIN_ANSWERS)).to.throw('GET /api/new');
    expect(() => describeRoutes([], ADMIN_ANSWERS)).to.throw('GET /api/health');
  });

  it("fit a real broker's answer on every route", async () => {
    const box = await start({ apps: ['example'], env: { BOX_APPROVAL_WAIT_MS: '0' } });
    const task = await box.spawn({ tools: ['example.spend'], quota: { totalBytes: 20_000 }, otel: true });
    const { call, untried } = checkedApi('docs/openapi-broker.json', (method, path, body) =>
      method === 'GET' ? task.get(path) : task.post(path, body),
    );
    await call('step', { body: { text: 'one', data: { n: 1 }, key: 'k' } });
    await call('step', { body: { text: 'other', key: 'k' }, status: 409 });
    await call('step', { body: { text: 1 }, status: 400 });
    await call('step', { body: { text: 'x'.repeat(70_000) }, status: 413 });
    await call('step', { body: { text: 'x'.repeat(30_000) }, status: 429 });
    await call('steps', { body: [{ text: 'two' }] });
    await call('stream', { body: { text: 'three' } });
    await call('steps', { body: [], status: 400 });
    await call('cost', { body: { cents: 0.5, what: 'model', model: 'm', tokens: { input: 3 } } });
    await call('cost', { body: { cents: -1, what: 'model' }, status: 400 });
    for (const cents of [1, 'many', 500]) {
      await call('call', { body: { tool: 'example.spend', input: { cents, on: 'tea' }, key: `c${cents}` } });
    }
    await call('call', { body: { tool: 'example.spend', key: 'no input' }, status: 400 });
    await call('ask', { body: { question: 'May I?', key: 'q' } });
    await box.deny(`${task.id}.task.q`);
    await call('ask', { body: { question: 'May I?', key: 'q' } });
    await call('reportCall', { body: { tool: 'ls', input: {}, key: 'r' } });
    await call('reportResult', { body: { key: 'r', ok: true, output: [] } });
    await call('exportTraces', { body: { resourceSpans: [{ scopeSpans: [{ spans: [{ name: 'GET /' }] }] }] } });
    await call('exportTraces', { body: { resourceSpans: 1 }, status: 400 });
    for (const name of ['getTask', 'getQuota', 'listTools']) await call(name);
    expect([...untried]).to.eql([]);
  });

  it("fit a real core's answer on every route that ends", async () => {
    const box = await start({ env: { BOX_PORT: String(await freePort()) } });
    const { call, untried } = checkedApi('docs/openapi-admin.json', (...request) => box.api(...request));
    await call('setAppEnabled', { id: 'example', body: { enabled: true } });
    const folder = makeFolder();
    writeFileSync(join(folder, 'old'), '');
    const script = ['write new text', 'rm old', 'cost 1 tea', 'call example.spend {"cents":500,"on":"tea"}'];
    const task = await box.fake(script, { folder, tools: ['example.spend'] });
    await call('answerApproval', { id: (await box.waitForApproval()).id, body: { approved: true } });
    await task.waitForEvent({ type: 'keep' });
    for (const name of [
      'getDiff',
      'getPatch',
      'getStat',
      'getStory',
      'listFiles',
      'getChanges',
      'getView',
      'getPlaces',
      'listProgress',
      'getOutput',
      'keepTask',
      'undoTask',
    ])
      await call(name, task);
    const seqs = (await task.events()).map(({ seq }) => seq);
    await call('findPartners', { query: `?seqs=${seqs}` });

    await call('createTask', { body: { title: 'mine', colour: 'red' }, status: 400 });
    const { id } = await call('createTask', { body: { title: 'mine' } });
    await call('setQuota', { id, body: { totalBytes: 1000 } });
    await call('getUsage', { id });
    await call('finishTask', { id, body: { ok: false, error: 'No.' } });
    await call('finishTask', { id, body: { ok: true }, status: 409 });
    await call('getTask', task);
    await call('getTask', { id: 'tmissing000', status: 404 });
    await call('writeNote', { body: { track: 'mine', data: 1 } });
    await call('writeNote', { body: { track: 'vault', data: 1 }, status: 403 });
    await call('setVaultValue', { id: 'SITE', body: { value: 'here' } });
    const code = new URL((await call('createLink')).url).hash.replace('#code=', '');
    await call('signIn', { body: { code } });
    await call('signIn', { body: { code }, status: 401 });
    const lists = ['listTasks', 'listTaskRows', 'listApprovals', 'listVault', 'listApps', 'listEvents'];
    for (const name of lists) expect(await call(name), name).not.to.be.empty;
    for (const name of ['pause', 'resume', 'getHealth', 'getStatus', 'getHistory', 'getMetrics', 'prune'])
      await call(name);
    expect(await call('getCosts')).not.to.be.empty;
    for (const name of ['archive', 'listArchives']) await call(name);
    await call('getReview', task);
    for (const name of ['getCheckpoint', 'getVerifierKey', 'exportTask', 'takeNewOrigin']) await call(name, task);
    await call('getInclusionProof', { query: '?seq=2' });
    await call('getConsistencyProof', { query: '?from=2' });
    await (await box.fake(['step one'], { home: 'mine' })).ended();
    for (const name of ['listHomes', 'listUpstreams']) expect(await call(name), name).not.to.be.empty;
    expect(await call('removeHome', { id: 'mine' })).to.eql([]);
    await call('addPerson', { body: { name: 'ann', roles: ['viewer'] } });
    for (const name of ['getMe', 'listPeople', 'getPolicy']) await call(name);
    await call('removePerson', { id: 'ann' });
    await call('removeVaultValue', { id: 'SITE' });
    await call('stop', { body: {} });
    expect([...untried]).to.eql(['followEvents']);
  });
});
