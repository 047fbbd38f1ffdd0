import { Duplex } from 'node:stream';
import { STEP_BYTES } from '../shared/limits.ts';
import type { Assignment } from '../shared/link/messages.ts';
import type { CoreLink } from './core-link.ts';
import { WorkerServer } from './server.ts';

const BODY = JSON.stringify({ text: 'A "step" with 100%25 of the usual\nparts', data: { n: 1 }, key: 'k' });
const REQUEST = `POST /step HTTP/1.1\r\nhost: box\r\ncontent-length: ${BODY.length}\r\n\r\n${BODY}`;

/**
 * Serves one step that goes nowhere, so that a spare has compiled that path before a task waits for it.
 * It uses no socket, since a spare is still root.
 */
export function rehearse(core: CoreLink): void {
  const noCore = Object.create(core, {
    ask: { value: async () => ({ outcome: { is: 'logged', seq: 1, at: '' }, body: Buffer.alloc(0) }) },
  });
  const { http } = new WorkerServer({ task: '', stepBytes: STEP_BYTES } as Assignment, noCore);
  const connection: Duplex = new Duplex({ read() {}, write: () => void setImmediate(() => connection.destroy()) });
  http.emit('connection', connection);
  connection.push(REQUEST);
}
