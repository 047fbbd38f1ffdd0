// `boxlog/client`
import { BrokerApi } from './api.ts';
import { type ClientOptions, Connection } from './connection.ts';
import { withStepStream } from './transport/stream.ts';
import { undiciTransport } from './transport/undici.ts';

export { type ErrorCode, Refusal } from '../../shared/errors.ts';
export type { EventOf, Task, Tokens, Usage } from '../../shared/events.ts';
export type { AskOptions, CallResult, Cost, KeyOptions, ReportedResult, Step, ToolInfo } from './api.ts';
export { type ClientOptions, type RequestOptions, Unreachable } from './connection.ts';

/** A worker's way to its task's broker. There is nothing to close. */
export class Client extends BrokerApi {
  constructor(options?: ClientOptions) {
    super(new Connection(withStepStream(undiciTransport), options));
  }
}
