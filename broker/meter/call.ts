import type { IncomingMessage, ServerResponse } from 'node:http';
import { Transform } from 'node:stream';
import { OUTPUT_TOKENS, type ResultReport } from '../../shared/link/model.ts';
import type { ModelService } from '../../shared/upstream.ts';
import type { SecretFinder } from '../proxy/policy.ts';
import { relayScrubbed } from '../proxy/upstream-reply.ts';
import { READ_AHEAD_BYTES } from './limits.ts';
import { ReplyReader } from './reply/reader.ts';
import type { Tally } from './reply/tally.ts';
import type { CheckedRequest } from './request/index.ts';
import type { ModelRoute } from './request/routes.ts';

const UNREADABLE = 'The reply ended early, or the box could not read it.';

/** One call that the core has been told of. It ends in exactly one report. */
export class Call {
  private hasLeft = false;
  private status = 0;
  private ending: Promise<void> | undefined;
  private readonly reader: ReplyReader;
  private readonly route: ModelRoute;
  private readonly likelyInput: number | undefined;
  private readonly mostOutput: number;
  private readonly report: (result: ResultReport, tally: Tally) => Promise<void>;

  constructor(service: ModelService, route: ModelRoute, request: CheckedRequest, report: Call['report']) {
    const { hidesUsage = false, likelyInput, demand } = request;
    this.route = route;
    this.reader = new ReplyReader(route.api, hidesUsage);
    // Until the reply says how the call was served, assume the dearer case: a surcharge that was asked for applies, and
    // the cheaper `flex` tier does not.
    const { tier, ...terms } = demand?.terms ?? {};
    this.reader.tally.terms = tier === 'flex' ? terms : { tier, ...terms };
    this.likelyInput = likelyInput;
    this.mostOutput = demand ? demand.answers * (demand.output ?? OUTPUT_TOKENS[service]) : 0;
    this.report = report;
  }

  /** From now on, the service may have the request. */
  leave(): void {
    this.hasLeft = true;
    // Only Anthropic always says when its model starts to think. For the others, thinking is timed from now.
    if (this.route.api !== 'messages') this.reader.tally.thinking.start();
  }

  /** The task gets each event as it comes, and the reply's end once the result and its cost are on disk. */
  relay(reply: IncomingMessage, response: ServerResponse, finder: () => SecretFinder): Promise<void> {
    this.status = reply.statusCode ?? 0;
    const tap = new Transform({
      readableHighWaterMark: READ_AHEAD_BYTES,
      transform: (chunk, _encoding, done) => done(null, this.reader.push(chunk)),
      flush: (done) => {
        tap.push(this.reader.end());
        this.end().then(() => done(), done);
      },
    });
    return relayScrubbed(reply, response, finder, tap);
  }

  /** Only the first end counts. `problem` says why the reply did not come whole. */
  end(problem?: string): Promise<void> {
    this.ending ??= this.report(this.result(problem), this.reader.tally);
    return this.ending;
  }

  private result(problem: string | undefined): ResultReport {
    const { status, hasLeft, likelyInput } = this;
    const { tally } = this.reader;
    // A service that answers with an error has done no work that it bills.
    const isRefused = status >= 300;
    const used = !hasLeft || isRefused ? { used: [] } : tally.used(likelyInput, this.mostOutput);
    const isUnreadable = tally.stop === undefined && this.route.kind === 'generate';
    // Many clients hang up as soon as they have the last event.
    const cut = tally.isFinished ? undefined : (problem ?? (isUnreadable ? UNREADABLE : undefined));
    const error = tally.error ?? (isRefused ? `The service answered with status ${status}.` : cut);
    return { status, stop: tally.stop, error, terms: tally.terms, ...used };
  }
}
