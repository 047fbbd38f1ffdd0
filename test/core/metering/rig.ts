// A box with a mock model, and tasks whose model calls the tests make themselves.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../../../core/clients/testing/index.ts';
import { startMockModel } from '../../../core/clients/testing/mock-model.ts';
import { spawnModelTask } from '../../../core/clients/testing/mock-model-task.ts';
import { boxes, cleanups } from '../../support.ts';

export const PRICES = { mock: { input: 10, output: 100, cacheRead: 1, cacheWrite: 12.5 } };
/** At those prices, this costs 2.2 cents. */
export const USAGE = { input: 1000, cacheRead: 2000, output: 100 };
export const HELLO = { model: 'mock', max_tokens: 100, messages: [{ role: 'user', content: 'Hello' }] };
/** A request that is as large as `USAGE` says. */
export const LONG = { ...HELLO, stream: true, messages: [{ role: 'user', content: 'word '.repeat(2400) }] };
export const NEVER = new Promise(() => {});

/** A promise, and what resolves it. */
export function latch() {
  const self = { open: undefined };
  return Object.assign(self, { opened: new Promise((resolve) => Object.assign(self, { open: resolve })) });
}

const SERVICES = {
  anthropic: ['ANTHROPIC_BASE_URL', 'x-api-key'],
  openai: ['OPENAI_BASE_URL', 'authorization'],
  google: ['GOOGLE_GEMINI_BASE_URL', 'x-goog-api-key'],
};

async function caller(box, spec) {
  const { task, variables } = await spawnModelTask(box, spec);
  const self = {
    task,
    env: await variables(),
    async resumed() {
      self.env = await variables();
    },
    /** `route` is the upstream and the path, as in `openai/embeddings`. Resolves at the reply's head. */
    open(route, body, { headers = {}, ...options } = {}) {
      const [, service, path] = /^(\w+)(.*)/.exec(route);
      const [urlEnv, header] = SERVICES[service];
      const bytes = typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body);
      const all = { [header]: self.env.ANTHROPIC_API_KEY, 'content-type': 'application/json', ...headers };
      return fetch(self.env[urlEnv] + path, { method: body ? 'POST' : 'GET', body: bytes, headers: all, ...options });
    },
    async send(route, body, options) {
      const reply = await self.open(route, body, options);
      const text = await reply.text();
      return { status: reply.status, text, json: () => JSON.parse(text) };
    },
    ask: (body = LONG, options = undefined) => self.send('anthropic/v1/messages', body, options),
    /** The events of its latest call, once that has a result. */
    latest: () =>
      until('a result', async () => {
        const events = await task.events();
        const call = events.findLast(({ type }) => type === 'model.call');
        const [result, cost] = events.filter((event) => event !== call && call && event.key === call.key);
        return result && { call, result, cost };
      }),
  };
  return self;
}

/** Call in a `describe`. `shared` is a task with a high cap. Before each test, the model is set to answer with `USAGE`. */
export function modelRig(options = {}) {
  const { make } = boxes(after);
  const defer = cleanups(after);
  const made = [];
  const rig = {
    model: undefined,
    box: undefined,
    shared: undefined,
    async caller(spec = {}) {
      const own = await caller(rig.box, spec);
      made.push(own.task);
      return own;
    },
  };
  // A restart would otherwise resume the tasks of every test before it.
  afterEach(() =>
    Promise.all(made.splice(0).map(({ id }) => rig.box.api('POST', `/api/tasks/${id}/finish`, { ok: true }))),
  );
  before(async () => {
    rig.model = await startMockModel();
    defer(() => rig.model.close());
    const given = typeof options === 'function' ? options(rig.model) : options;
    rig.box = make({ ...given, vault: { ...rig.model.vault, ...given.vault } });
    writeFileSync(join(rig.box.home, 'policy.json'), JSON.stringify({ prices: PRICES }));
    await rig.box.start();
    rig.shared = await caller(rig.box, { modelBudgetCents: 1e6 });
  });
  beforeEach(() => {
    Object.assign(rig.model, { turns: [], requests: [], script: () => ({ say: 'Hi', usage: USAGE }) });
  });
  return rig;
}
