import type { EventOf } from '../../shared/events.ts';
import { encodeFields } from '../../shared/fields.ts';
import { writePart } from '../../shared/http/answer.ts';
import { parseStored } from '../../shared/json/parse.ts';
import type { Answer } from '../../shared/link/messages.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import type { CoreLink } from '../core-link.ts';
import { route } from '../session.ts';

/** However many reads a worker starts, the core serves one page of them at a time. */
const reading = new Semaphore(1);

const relay = (op: 'task' | 'tools' | 'quota', core: CoreLink): Promise<string> =>
  reading.run(async () => (await core.ask({ op })).body.toString());

export const quota = route({
  method: 'GET',
  path: '/quota',
  summary: "The task's use of its quota.",
  handle: ({ core }) => relay('quota', core),
});

export const tools = route({
  method: 'GET',
  path: '/tools',
  summary: 'The tools that the task may call, each with a JSON Schema of its input.',
  handle: ({ core }) => relay('tools', core),
});

export const task = route({
  method: 'GET',
  path: '/task',
  summary: 'The task and its steps so far: how a resumed worker finds its place.',
  async handle(session, _body, response) {
    const { core } = session;
    session.checkBacklog();
    // Both are scrubbed again, since a value may have become a secret after it was logged.
    const view = JSON.parse(await relay('task', core));
    let part = `{"task":{${encodeFields('task', view, core.scrubber.vaultOnly)}},"steps":[`;
    response.setHeader('content-type', 'application/json');
    let separator = '';
    for (let afterLine: number | undefined = 0; afterLine !== undefined; part = '') {
      const request: { op: 'steps'; afterLine: number } = { op: 'steps', afterLine };
      const { outcome, body }: Answer<'steps'> = await reading.run(() => core.ask(request));
      for (const { text, data } of parseStored<EventOf<'task.step'>[]>(body)) {
        part += `${separator}{${encodeFields('task.step', { text, data }, core.scrubber)}}`;
        separator = ',';
      }
      if (!(await writePart(response, part))) return undefined;
      afterLine = outcome.afterLine;
    }
    response.end(']}');
    return undefined;
  },
});
