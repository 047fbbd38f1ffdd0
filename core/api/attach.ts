// The connection behind `boxlog run`: it creates a task and carries its input, output and end.

import { once } from 'node:events';
import { type IncomingMessage, STATUS_CODES } from 'node:http';
import { type Duplex, PassThrough } from 'node:stream';
import { messageOf, Refusal, STATUS } from '../../shared/errors.ts';
import { FRAME_HEAD_BYTES, MIB } from '../../shared/limits.ts';
import { ATTACH, type FromCaller, type ToCaller } from '../../shared/link/attach.ts';
import { Link } from '../../shared/link/link.ts';
import { specSchema } from '../../shared/spec.ts';
import { validate } from '../../shared/validate.ts';
import type { Caller } from '../people/caller.ts';
import type { Lifecycle } from '../tasks/lifecycle.ts';
import type { Attachment } from '../tasks/run.ts';
import { withDependentDefaults } from '../tasks/spec-defaults.ts';
import type { Parts } from './parts.ts';
import { admit, type Peer, type Rights, type RightsParts } from './rights.ts';

/** Input that the worker has not read yet. */
const STDIN_BYTES = MIB;

/** Starting a task takes the same role as `POST /api/tasks`. */
export const ATTACH_RIGHTS: Rights = { role: 'launcher' };

function refuse(socket: Duplex, { code, message }: Refusal): void {
  const body = JSON.stringify({ error: message, code });
  const head = [
    `HTTP/1.1 ${STATUS[code]} ${STATUS_CODES[STATUS[code]]}`,
    'connection: close',
    `content-length: ${Buffer.byteLength(body)}`,
  ];
  socket.end(`${head.join('\r\n')}\r\n\r\n${body}`, () => socket.destroy());
}

type AttachParts = RightsParts & Parts<'supervisor' | 'views' | 'secrets' | 'vault' | 'policy'>;

export function attach(box: AttachParts, peer: Peer, request: IncomingMessage, socket: Duplex, head: Buffer): void {
  let caller: Caller;
  try {
    caller = admit(request, ATTACH_RIGHTS, peer, box);
    if (request.url !== ATTACH.path || request.headers.upgrade !== ATTACH.protocol) {
      throw new Refusal('not_found', `Only ${ATTACH.path} takes an upgrade, and only to ${ATTACH.protocol}.`);
    }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    refuse(socket, error);
    return;
  }
  socket.write(`HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: ${ATTACH.protocol}\r\n\r\n`);
  socket.unshift(head);
  const closed = box.callers.whileValid(caller, () => socket.destroy());
  const { supervisor, views, vault } = box;
  const input = new PassThrough();
  const attachment: Attachment = { input, output: (stream, chunk) => link.relay({ op: stream }, chunk) };
  let started: Promise<Lifecycle | undefined> | undefined;

  async function start(spec: unknown): Promise<Lifecycle | undefined> {
    try {
      const lifecycle = await supervisor.create(
        validate(specSchema, withDependentDefaults(spec, box, caller), 'The spec'),
        { caller },
        attachment,
      );
      const { record, ended } = lifecycle.task;
      link.send({ op: 'started', task: views.view(record) });
      void (ended.aborted ? Promise.resolve() : once(ended, 'abort')).then(async () => {
        const exit = await lifecycle.run?.finished;
        link.send({ op: 'ended', task: views.view(record), exitCode: exit?.code });
        link.end();
      });
      return lifecycle;
    } catch (error) {
      link.send({ op: 'refused', error: vault.scrubber.scrub(messageOf(error)) });
      link.end();
      return undefined;
    }
  }

  const link: Link<FromCaller, ToCaller> = new Link(socket, {
    headLimitBytes: FRAME_HEAD_BYTES,
    message(message, body) {
      if (message.op === 'start') started ??= start(message.spec);
      else if (message.op === 'stdin-end') input.end();
      else if (message.op !== 'stdin' || input.writableEnded || input.writableLength > STDIN_BYTES) {
        throw new Error('The caller sent a frame that boxlog run never sends.');
      }
      // The caller sends more only after this, so the socket is always read and its closing always seen.
      else input.write(body, () => link.send({ op: 'stdin-taken' }));
    },
    async close() {
      closed?.();
      const error = 'The task was stopped, because the boxlog run that started it has gone.';
      await (await started)?.endWhenDiskAllows({ state: 'failed', error });
    },
  });
}
