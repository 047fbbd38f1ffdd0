// The connections behind `boxlog run` and `boxlog attach`: who may open one, and what for.

import { type IncomingMessage, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import { Refusal, STATUS } from '../../shared/errors.ts';
import { ATTACH, JOIN_PATH } from '../../shared/link/attach.ts';
import { AttachedCaller, type AttachedParts } from './attached-caller.ts';
import { admit, type Peer, type Rights, type RightsParts } from './rights.ts';

/** Starting a task takes the same role as `POST /api/tasks`. */
const ATTACH_RIGHTS: Rights = { role: 'launcher' };
/** Whoever joins a task can type into it, and sees what it prints unscrubbed. So it is not for viewers. */
const JOIN_RIGHTS: Rights = { role: 'admin', launchers: 'ownTask' };

function refuse(socket: Duplex, { code, message }: Refusal): void {
  const body = JSON.stringify({ error: message, code });
  const head = [
    `HTTP/1.1 ${STATUS[code]} ${STATUS_CODES[STATUS[code]]}`,
    'connection: close',
    `content-length: ${Buffer.byteLength(body)}`,
  ];
  socket.end(`${head.join('\r\n')}\r\n\r\n${body}`, () => socket.destroy());
}

export function attach(
  box: RightsParts & AttachedParts,
  peer: Peer,
  request: IncomingMessage,
  socket: Duplex,
  head: Buffer,
): void {
  try {
    const id = JOIN_PATH.exec(request.url ?? '')?.[1];
    const caller = admit(request, id ? JOIN_RIGHTS : ATTACH_RIGHTS, peer, box, id);
    if ((!id && request.url !== ATTACH.path) || request.headers.upgrade !== ATTACH.protocol) {
      throw new Refusal(
        'not_found',
        `Only ${ATTACH.path} and /api/tasks/:id/attach take an upgrade, and only to ${ATTACH.protocol}.`,
      );
    }
    const joining = id ? box.supervisor.get(id) : undefined;
    if (joining?.task.spec.worker === 'external') {
      throw new Refusal('conflict', `The box does not run the worker of task ${id}, so it has none of its output.`);
    }
    if (joining?.task.spec.home !== undefined) caller.checkMayUseHome(joining.task.record);
    socket.write(`HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: ${ATTACH.protocol}\r\n\r\n`);
    socket.unshift(head);
    new AttachedCaller(box, caller, socket, joining);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    refuse(socket, error);
  }
}
