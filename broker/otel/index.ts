import type { ServerResponse } from 'node:http';
import { Refusal } from '../../shared/errors.ts';
import { TRACES_PATH } from '../../shared/otlp/variables.ts';
import { route, type Session } from '../session.ts';

/** Answers an export. The rest of this folder is loaded only now, so a task that sends no traces pays nothing for it. */
export async function serveTraces(session: Session, response: ServerResponse): Promise<undefined> {
  if (!session.task.otel) throw new Refusal('not_found', 'This task takes no traces. Start it with --otel');
  const { receiveTraces } = await import('./receive.ts');
  await receiveTraces(session, response);
}

export const traces = route({
  method: 'POST',
  path: TRACES_PATH,
  summary: "Log the tool and agent spans of an OTLP export, if the task's spec has `otel`. Answers as OTLP does.",
  handle: (session, _body, response) => serveTraces(session, response),
});
