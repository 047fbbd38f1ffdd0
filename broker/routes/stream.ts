import type { ServerResponse } from 'node:http';
import { drained } from '../../shared/drained.ts';
import { Refusal } from '../../shared/errors.ts';
import { refusalJson } from '../../shared/http/answer.ts';
import { inviteBody, parseBody } from '../../shared/http/body.ts';
import { STEP_BYTES, STREAM_BACKLOG_BYTES, STREAM_LINES } from '../../shared/limits.ts';
import { LineSplitter, type SplitLine, TOO_LONG } from '../../shared/line-splitter.ts';
import { stepBody } from '../../shared/requests.ts';
import { tooLarge } from '../../shared/sizes.ts';
import { validate } from '../../shared/validate.ts';
import { route, type Session } from '../session.ts';

const OPEN_BRACE = 0x7b;

const isBlank = (line: Buffer): boolean => line[0] !== OPEN_BRACE && line.toString().trim() === '';

/** One `POST /stream`. It reads on only once it has answered what it read, so the rest waits in the socket. */
class StepStream {
  private readonly session: Session;
  private readonly response: ServerResponse;
  private readonly chunks: AsyncIterator<Buffer>;
  private readonly splitter: LineSplitter;
  private isOver = false;

  constructor(session: Session, response: ServerResponse) {
    this.session = session;
    this.response = response;
    this.chunks = response.req[Symbol.asyncIterator]();
    this.splitter = new LineSplitter(session.task.stepBytes);
  }

  async serve(): Promise<undefined> {
    const { session, response, splitter } = this;
    // A pipelined request has no socket until the earlier ones are answered. It waits for that, because answers written
    // before then would pile up in memory without counting in `unreadBytes`.
    if (!response.socket) await new Promise((go) => response.once('socket', go).req.once('close', go));
    if (!response.socket) return;
    inviteBody(response);
    response.writeHead(200, ['content-type', 'application/jsonl', 'box-quota-remaining', session.core.remainingBytes]);
    response.flushHeaders();
    while (!this.isOver) {
      // The rest of a large line waits in its socket until there is room for it, as a large body does.
      if (splitter.heldBytes <= STEP_BYTES) await this.readChunk();
      else await session.largeBodies.run(() => this.readLargeLine(), session.task.stepBytes);
    }
    response.end();
  }

  private async readLargeLine(): Promise<void> {
    while (!this.isOver && this.splitter.heldBytes > STEP_BYTES) await this.readChunk();
  }

  private async readChunk(): Promise<void> {
    let next: IteratorResult<Buffer>;
    try {
      next = await this.chunks.next();
    } catch {
      // The connection broke, so a line that has not ended may be only the start of a step.
      this.isOver = true;
      return;
    }
    let lines: SplitLine[] = [];
    for (const line of next.done ? this.splitter.end() : this.splitter.push(next.value)) {
      if (line !== TOO_LONG && isBlank(line)) continue;
      if (lines.push(line) < STREAM_LINES) continue;
      await this.answerAll(lines);
      lines = [];
    }
    if (lines.length > 0) await this.answerAll(lines);
    this.isOver = next.done === true;
  }

  private async answerAll(lines: SplitLine[]): Promise<void> {
    const { session, response } = this;
    if (response.destroyed) return;
    let bytes = 0;
    for (const line of lines) if (line !== TOO_LONG) bytes += line.length;
    const answers = await session.inTurn(bytes, () => Promise.all(lines.map((line) => this.answer(line))));
    if (response.write(`${answers.join('\n')}\n`)) return;
    // Many HTTP libraries read nothing until they have sent the whole body, so some answers may pile up.
    if (session.unreadBytes > STREAM_BACKLOG_BYTES && !response.destroyed) await drained(response);
    // Lines that the broker refuses by itself never wait for the core, and would keep all else from running.
    else await new Promise(setImmediate);
  }

  private async answer(line: SplitLine): Promise<string> {
    const { steps, task, core } = this.session;
    try {
      if (line === TOO_LONG) throw tooLarge('The body', task.stepBytes);
      return await steps.add(validate(stepBody, parseBody(line)));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      core.refusals.add(error.code);
      return refusalJson(error, core.scrubber);
    }
  }
}

export const stream = route({
  method: 'POST',
  path: '/stream',
  summary: 'Log steps, one a line. Answers each line in order, with the event as logged or with `{error, code}`.',
  lines: stepBody,
  handle: (session, _body, response) => new StepStream(session, response).serve(),
});
