import { setTimeout as sleep } from 'node:timers/promises';
import { addressOf, basicAuth, jsonOf, type Reply, required, retryAfterMs, type Service, send } from '../http.ts';
import { cutBetweenWords } from '../one-line.ts';
import type { ReaderBox } from '../types.ts';

const PERMISSIONS = ['BROWSE_PROJECTS', 'CREATE_ISSUES', 'EDIT_ISSUES', 'ADD_COMMENTS'];
const RATE_LIMIT_TRIES = 5;
/** The wait after a first 429 that names none. It doubles with each one. */
const RATE_LIMIT_WAIT_MS = 2000;
const LONGEST_WAIT_MS = 24 * 3_600_000;
const REASON_CHARS = 400;
const SIGN_IN_HINT =
  'Check ATLASSIAN_EMAIL and ATLASSIAN_TOKEN. A token with scopes, as every service account has, works only with ' +
  'ATLASSIAN_SITE set to https://api.atlassian.com/ex/jira/<cloud id>, and with the scopes read:jira-work, ' +
  'write:jira-work and read:jira-user.';

class JiraError extends Error {
  readonly status: number;

  constructor(reply: Reply) {
    const body = jsonOf<{ errorMessages?: string[]; errors?: Record<string, string> }>(reply);
    const fields = Object.entries(body?.errors ?? {}).map(([field, problem]) => `${field}: ${problem}`);
    const reasons = reply.status === 401 ? [SIGN_IN_HINT] : fields;
    const message = [`Jira answered ${reply.status}.`, ...reasons].concat(body?.errorMessages ?? []).join(' ');
    super(cutBetweenWords(message, REASON_CHARS));
    this.status = reply.status;
  }
}

/** The status with which Jira turned a request down, or 0 if the error is of another kind. */
export function statusOf(error: unknown): number {
  return error instanceof JiraError ? error.status : 0;
}

/** Version 3 of Jira Cloud's REST API, with the vault's settings as they are now. */
export class Jira {
  readonly site: string;
  readonly project: string;
  readonly issueType: string;
  readonly signal: AbortSignal;
  private readonly service: Service;

  constructor(box: ReaderBox) {
    const { setting } = box;
    this.site = addressOf(setting, 'ATLASSIAN_SITE');
    if (!/^(https:|http:\/\/(127\.0\.0\.1|localhost)([:/]|$))/.test(this.site)) {
      throw new Error('ATLASSIAN_SITE must be an https address, or the token would travel unencrypted.');
    }
    this.project = required(setting, 'JIRA_PROJECT').toUpperCase();
    if (!/^[A-Z]\w*$/.test(this.project)) throw new Error("JIRA_PROJECT must be a project's key, such as OPS.");
    this.issueType = setting('JIRA_ISSUE_TYPE') || 'Task';
    this.signal = box.signal;
    const token = required(box.secret, 'ATLASSIAN_TOKEN');
    const authorization = basicAuth(required(setting, 'ATLASSIAN_EMAIL'), token);
    this.service = { name: 'Jira', url: `${this.site}/rest/api/3`, authorization, signal: box.signal };
  }

  /**
   * The body of a successful reply. Any wait that Jira asks for has passed before this settles. Only a 429 is sent
   * again: after any other failure Jira may have acted.
   */
  async request<T>(method: string, path: string, body?: object): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      const reply = await send(this.service, method, path, body);
      if (reply.status < 300) {
        const answer = reply.text === '' ? {} : jsonOf(reply);
        if (!answer) throw new Error('The reply from Jira is not JSON. Check ATLASSIAN_SITE.');
        return answer as T;
      }
      const limited = reply.status === 429;
      const waitMs = retryAfterMs(reply) ?? (limited ? RATE_LIMIT_WAIT_MS * 2 ** (attempt - 1) : 0);
      await sleep(Math.min(waitMs, LONGEST_WAIT_MS), undefined, { signal: this.signal });
      if (!limited || attempt === RATE_LIMIT_TRIES) throw new JiraError(reply);
    }
  }

  /**
   * Rejects unless the account may work in the project. Jira can take a bad token for an anonymous visitor, who gets
   * empty searches and 404s: without this check those would pass for facts about an issue.
   */
  async checkAccess(): Promise<void> {
    await this.request('GET', '/myself');
    const { permissions } = await this.request<{ permissions: Record<string, { havePermission: boolean }> }>(
      'GET',
      `/mypermissions?projectKey=${this.project}&permissions=${PERMISSIONS.join(',')}`,
    );
    const missing = PERMISSIONS.filter((name) => !permissions[name]?.havePermission);
    if (missing.length > 0) throw new Error(`The Jira account lacks ${missing.join(', ')} in ${this.project}.`);
  }
}
