// The connection behind `boxlog run`: it creates a task and carries its input, output and end. On api.sock only.

import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { type Duplex, PassThrough } from 'node:stream';
import { messageOf } from '../../shared/errors.ts';
import { FRAME_HEAD_BYTES, MIB } from '../../shared/limits.ts';
import { ATTACH, type FromCaller, type ToCaller } from '../../shared/link/attach.ts';
import { Link } from '../../shared/link/link.ts';
import { specSchema } from '../../shared/spec.ts';
import { validate } from '../../shared/validate.ts';
import type { Lifecycle } from '../tasks/lifecycle.ts';
import type { Attachment } from '../tasks/run.ts';
import { withDependentDefaults } from '../tasks/spec-defaults.ts';
import type { Parts } from './parts.ts';

/** Input that the worker has not read yet. */
const STDIN_BYTES = MIB;

export function attach(
  box: Parts<'supervisor' | 'views' | 'secrets' | 'vault'>,
  request: IncomingMessage,
  socket: Duplex,
  head: Buffer,
): void {
  if (request.url !== ATTACH.path || request.headers.upgrade !== ATTACH.protocol) {
    return void socket.end('HTTP/1.1 404 Not Found\r\nconnection: close\r\n\r\n');
  }
  socket.write(`HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: ${ATTACH.protocol}\r\n\r\n`);
  socket.unshift(head);
  const { supervisor, views, vault } = box;
  const input = new PassThrough();
  const attachment: Attachment = { input, output: (stream, chunk) => link.relay({ op: stream }, chunk) };
  let started: Promise<Lifecycle | undefined> | undefined;

  async function start(spec: unknown): Promise<Lifecycle | undefined> {
    try {
      const lifecycle = await supervisor.create(
        validate(specSchema, withDependentDefaults(spec, box), 'The spec'),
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
      const error = 'The task was stopped, because the boxlog run that started it has gone.';
      await (await started)?.endWhenDiskAllows({ state: 'failed', error });
    },
  });
}
