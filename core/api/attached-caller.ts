// One attached connection: it starts or joins a task, and carries its input, output and end.

import { once } from 'node:events';
import { type Duplex, PassThrough } from 'node:stream';
import * as z from 'zod/mini';
import { messageOf, Refusal } from '../../shared/errors.ts';
import { FRAME_HEAD_BYTES, MIB } from '../../shared/limits.ts';
import { type FromCaller, SEED_BYTES, type ToCaller, type Viewed } from '../../shared/link/attach.ts';
import { Link } from '../../shared/link/link.ts';
import type { Caller } from '../people/caller.ts';
import type { Attachment } from '../tasks/attachments.ts';
import type { Draft } from '../tasks/drafts.ts';
import type { Lifecycle } from '../tasks/lifecycle.ts';
import { readSpec } from '../tasks/spec-defaults.ts';
import { leavingsOf } from './leavings.ts';
import type { Parts } from './parts.ts';

/** Input that the worker has not read yet. */
const STDIN_BYTES = MIB;
/** A task does not wait for all who joined it. One who falls this far behind is cut off. */
const BEHIND_BYTES = 4 * MIB;
/** How much of the stored output someone who joins is shown first. */
const RECENT_LINES = 20;

const side = z.int().check(z.minimum(1), z.maximum(0xffff));
const sizeSchema = z.object({ columns: side, rows: side });

export type AttachedParts = Parts<
  'supervisor' | 'views' | 'secrets' | 'vault' | 'policy' | 'journal' | 'callers' | 'files' | 'settings'
>;

export class AttachedCaller {
  private readonly box: AttachedParts;
  private readonly caller: Caller;
  private readonly link: Link<FromCaller, ToCaller>;
  private readonly input = new PassThrough();
  private readonly attachment: Attachment;
  /** The live task that it asked to join. Without one it starts a task, which ends with it unless it detaches. */
  private readonly joining: Lifecycle | undefined;
  private opened: Promise<Lifecycle | undefined> | undefined;
  private draft: Promise<Draft | undefined> | undefined;
  private hasDetached = false;
  private readonly closed = new AbortController();
  /** One wait for room, which all the output that is sent meanwhile shares. */
  private room: Promise<void> | undefined;

  constructor(box: AttachedParts, caller: Caller, socket: Duplex, joining: Lifecycle | undefined) {
    [this.box, this.caller, this.joining] = [box, caller, joining];
    this.attachment = {
      input: this.input,
      output: (stream, chunk) => this.output(stream, chunk),
      tell: (text) => this.link.send({ op: 'notice', text }),
    };
    const forget = box.callers.whileValid(caller, () => socket.destroy());
    this.link = new Link(socket, {
      headLimitBytes: FRAME_HEAD_BYTES,
      message: (message, body) => this.handle(message, body),
      close: () => {
        forget?.();
        this.closed.abort();
        void this.leave();
      },
    });
  }

  private handle(message: FromCaller, body: Buffer): void {
    const { input, link, joining, attachment } = this;
    if ('size' in message) attachment.size = sizeSchema.parse(message.size);
    if (message.op === 'start' && !joining) this.opened ??= this.open(() => this.start(message.spec, body));
    else if (message.op === 'view' && !joining && !this.opened) this.draft ??= this.beginView(message);
    else if (message.op === 'join' && joining) this.opened ??= this.open(() => this.join(joining));
    else if (message.op === 'resize') void this.opened?.then((task) => task?.attachments.resize(attachment.size));
    else if (message.op === 'stdin-end') input.end();
    else if (message.op === 'detach') {
      this.hasDetached = true;
      link.send({ op: 'detached' });
      link.end();
    } else if (message.op !== 'stdin' || input.writableEnded || input.writableLength > STDIN_BYTES) {
      throw new Error('The caller sent a frame that boxlog never sends.');
    }
    // The caller sends only a bounded amount before it waits for `stdin-taken`. So the core never has to pause the
    // socket, and always sees it close.
    else input.write(body, () => link.send({ op: 'stdin-taken' }));
  }

  private async open(find: () => Promise<Lifecycle>): Promise<Lifecycle | undefined> {
    try {
      const lifecycle = await find();
      void this.tellEnd(lifecycle);
      return lifecycle;
    } catch (error) {
      this.link.send({ op: 'refused', error: this.box.vault.scrubber.scrub(messageOf(error)) });
      this.link.end();
      return undefined;
    }
  }

  private async beginView({ folder, hide }: Viewed): Promise<Draft | undefined> {
    const { box, caller } = this;
    if (folder === undefined) return undefined;
    try {
      return await box.supervisor.draft(readSpec({ title: '-', worker: 'fake', folder, hide }, box, caller), {
        caller,
      });
    } catch {
      // The start meets the same error, and reports it.
      return undefined;
    }
  }

  private async start(given: unknown, seed: Buffer): Promise<Lifecycle> {
    const { box, caller, attachment } = this;
    const spec = readSpec(given, box, caller);
    if (seed.length > SEED_BYTES) throw new Refusal('too_large', `A home's seed may have ${SEED_BYTES} bytes.`);
    if (seed.length > 0) attachment.seed = seed;
    const { lifecycle, warnings } = await box.supervisor.create(spec, { caller }, attachment, await this.draft);
    this.tellStart(lifecycle, warnings);
    return lifecycle;
  }

  private async join(lifecycle: Lifecycle): Promise<Lifecycle> {
    const { task, attachments } = lifecycle;
    await lifecycle.noteJoining(this.caller.who('by'));
    const output = lifecycle.run?.output;
    const meanwhile = output?.fromNow();
    const recent = ((await output?.text(task.scrubber)) ?? '').split('\n').slice(-RECENT_LINES);
    attachments.join(this.attachment);
    this.tellStart(lifecycle, []);
    this.link.send({ op: 'stdout' }, recent.join(task.spec.terminal ? '\r\n' : '\n') + attachments.modes.enter());
    if (meanwhile) this.link.send({ op: 'stdout' }, meanwhile());
    return lifecycle;
  }

  private tellStart({ task }: Lifecycle, warnings: string[]): void {
    const { views, settings } = this.box;
    this.link.send({ op: 'started', task: views.view(task.record), isolated: settings.isolated, warnings });
  }

  private async tellEnd(lifecycle: Lifecycle): Promise<void> {
    const { record, ended } = lifecycle.task;
    const { signal } = this.closed;
    if (!ended.aborted) await once(ended, 'abort', { signal }).catch(() => {});
    if (signal.aborted) return;
    const exit = await lifecycle.run?.finished;
    const leavings = await leavingsOf(this.box, record);
    this.link.send({ op: 'ended', task: this.box.views.view(record), exitCode: exit?.code, leavings });
    this.link.end();
  }

  private output(stream: 'stdout' | 'stderr', chunk: Buffer): Promise<void> {
    const { link } = this;
    if (this.joining && link.socket.writableLength > BEHIND_BYTES) link.socket.destroy();
    if (this.room) link.send({ op: stream }, chunk);
    this.room ??= link.relay({ op: stream }, chunk).then(() => {
      this.room = undefined;
    });
    return this.room;
  }

  private async leave(): Promise<void> {
    const [lifecycle, draft] = [await this.opened, await this.draft];
    // If this fails, a later prune removes what is left.
    if (draft) await this.box.supervisor.drafts.drop(draft).catch(() => {});
    const error = 'The task was stopped, because the boxlog run that started it has gone.';
    // The task is stopped before its input is closed, or it would take input that was cut short for the whole of it.
    if (!this.joining && !this.hasDetached) await lifecycle?.endWhenDiskAllows({ state: 'failed', error });
    lifecycle?.attachments.leave(this.attachment);
  }
}
