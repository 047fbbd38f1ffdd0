import type { ServerResponse } from 'node:http';
import { codeOf, Refusal } from '../../shared/errors.ts';
import { sha256 } from '../../shared/hash.ts';
import { readBody } from '../../shared/http/body.ts';
import {
  MODEL_CONTENT_BYTES,
  MODEL_NAME_CHARS,
  type ModelOutcomes,
  type ModelRequest,
  type ResultReport,
} from '../../shared/link/model.ts';
import type { Scrubber } from '../../shared/scrub/scrubber.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import { scrubAndClip } from '../../shared/truncate.ts';
import type { MeterRules } from '../../shared/upstream.ts';
import type { Header } from '../proxy/headers.ts';
import type { SecretFinder } from '../proxy/policy.ts';
import { Call } from './call.ts';
import { Connections, type Onward } from './connections.ts';
import { Conversations, type News } from './conversations.ts';
import { HELD_REQUEST_BYTES, REQUEST_BYTES } from './limits.ts';
import { Capped } from './refusals.ts';
import { inputOf, type Tally } from './reply/tally.ts';
import { encodeReport, inputFrom } from './reports.ts';
import { unpack } from './request/body.ts';
import { checkRequest } from './request/index.ts';
import type { ModelRoute } from './request/routes.ts';

/** What the meter uses of the link to the core. */
interface Core {
  scrubber: Scrubber;
  ask(request: ModelRequest, body: string): Promise<{ outcome: ModelOutcomes[keyof ModelOutcomes] }>;
}

/** A request for a route that the upstream passes, from a task that may use the key. Its body is still unread. */
export interface Exchange {
  upstream: string;
  rules: MeterRules;
  route: ModelRoute;
  /** Below the upstream, as the task wrote it. */
  path: string;
  /** Its headers say nothing of a body yet. */
  onward: Onward;
  response: ServerResponse;
  finder(): SecretFinder;
  /** Rejects if this unpacked body must not leave the box, whatever it asks for. */
  inspect(body: Buffer): Promise<void> | undefined;
  /** Aborts when the task's connection closes, or its reply has ended. */
  signal: AbortSignal;
}

const NO_NEWS: News = { messages: [], remember: () => {} };
const HUNG_UP = 'The task closed the connection before the reply ended.';

function problemOf(error: unknown, hungUp: boolean): string {
  if (error instanceof Refusal) return error.message;
  return hungUp ? HUNG_UP : `The connection to the service failed (${codeOf(error) ?? 'no valid reply'}).`;
}

/** Does the work on the bytes of one task's model calls, and lets none leave until the core has it on disk. */
export class Meter {
  private readonly core: Core;
  private readonly conversations = new Conversations();
  private readonly connections = new Connections();
  private readonly bodies = new Semaphore(HELD_REQUEST_BYTES);
  private calls = 0;

  constructor(core: Core) {
    this.core = core;
  }

  /** Resolves once the reply has been passed on. If it rejects, any call that began has been reported. */
  async serve(exchange: Exchange): Promise<void> {
    const { response, finder, signal } = exchange;
    const {
      'content-length': length,
      'content-encoding': encoding,
      'transfer-encoding': chunked,
    } = response.req.headers;
    const bytes = encoding || chunked ? REQUEST_BYTES : Math.min(Number(length ?? 0), REQUEST_BYTES);
    const { call, reply } = await this.bodies.run((keepOnly) => this.send(exchange, keepOnly), bytes);
    // When either connection closes, the other is closed too. So the service broke the reply off only if the task's
    // connection was still open at that moment.
    let brokeOff = false;
    reply.once('error', () => {
      brokeOff = !signal.aborted;
    });
    await call.relay(reply, response, finder).catch(async (error) => {
      reply.destroy();
      await call.end(problemOf(error, !brokeOff && signal.aborted));
      throw error;
    });
  }

  /** A name or a path of the task's, scrubbed and then cut to size. */
  fitForLog(name: string): string {
    return scrubAndClip(name, MODEL_NAME_CHARS, this.core.scrubber);
  }

  private async send(exchange: Exchange, keepOnly: (bytes: number) => void) {
    const { response, route, onward, signal } = exchange;
    // The proxy's server has sent its 100 Continue already, and some clients take a second one for the reply.
    response.req.headers.expect = undefined;
    const sent = await readBody(response, REQUEST_BYTES);
    const plain = await unpack(sent, response.req.headers['content-encoding']);
    keepOnly(Math.max(sent.length, plain.length));
    await exchange.inspect(plain);
    const { call, body, admitted } = this.announce(exchange, sent, plain);
    const framing: Header[] = [
      ['Content-Type', 'application/json'],
      ['Content-Length', String(body.length)],
    ];
    const headers = route.kind === 'list' ? onward.headers : [...onward.headers, ...framing];
    // The task may give up while its call waits for the cap.
    const withdraw = (): void => void call.end(HUNG_UP).catch(() => {});
    signal.addEventListener('abort', withdraw);
    await admitted.finally(() => signal.removeEventListener('abort', withdraw));
    try {
      const reply = await this.connections.send({ ...onward, headers }, body, signal, () => call.leave());
      return { call, reply };
    } catch (error) {
      await call.end(problemOf(error, signal.aborted));
      throw error;
    }
  }

  /** Checks the request and tells the core of it. What was parsed is let go before the wait for the core's answer. */
  private announce({ upstream, rules, route, path, signal }: Exchange, sent: Buffer, plain: Buffer) {
    signal.throwIfAborted();
    const { core, conversations } = this;
    const request = checkRequest(route, plain, rules, conversations);
    const { model, demand } = request;
    const { messages, remember } = rules.content ? conversations.news(upstream, request.body) : NO_NEWS;
    const input = inputFrom(messages, core.scrubber);
    const number = ++this.calls;
    const report = { upstream, path, model, bytes: sent.length, sha256: sha256(sent), input, demand };
    const admitted = core
      .ask({ op: 'modelCall', call: number }, encodeReport(report, core.scrubber))
      .then(({ outcome }) => {
        if (outcome.is === 'capped') throw new Capped(outcome.status, outcome.error);
        // Only a call that costs something marks its messages as recorded. Otherwise a request that just counts a
        // prompt's tokens would keep that prompt out of the record of the real call.
        if (demand) setImmediate(remember);
      });
    const call = new Call(rules.service, route, request, this.report.bind(this, number, rules));
    return { call, body: request.onward, admitted };
  }

  private async report(call: number, rules: MeterRules, result: ResultReport, tally: Tally): Promise<void> {
    const { core } = this;
    const { id, usage, isFinished } = tally;
    if (id && isFinished && usage.input !== undefined) {
      this.conversations.noteReply(id, inputOf(usage) + (usage.output ?? 0));
    }
    const output = (rules.content && scrubAndClip(tally.text, MODEL_CONTENT_BYTES, core.scrubber)) || undefined;
    await core.ask({ op: 'modelResult', call }, encodeReport({ ...result, output }, core.scrubber));
  }
}
