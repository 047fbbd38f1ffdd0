import type { Demand } from '../../../shared/link/model.ts';
import type { MeterRules } from '../../../shared/upstream.ts';
import { type Conversations, previousReply } from '../conversations.ts';
import { type Members, textOf } from '../json.ts';
import { parseStrictly } from './body.ts';
import { demandOf, likelyInput } from './demand.ts';
import { folded } from './folded.ts';
import { forceUsage } from './force-usage.ts';
import type { ModelRoute } from './routes.ts';
import { Survey } from './survey.ts';

/** A request that may be sent. */
export interface CheckedRequest {
  /** What the service gets. */
  onward: Buffer;
  /** With its names folded. */
  body: Members;
  model: string | undefined;
  /** Undefined if the route costs nothing. */
  demand?: Demand;
  likelyInput?: number;
  /** The box asked for the usage, and the task did not. */
  hidesUsage?: boolean;
}

/** `plain` is the unpacked body. Throws `Closed` if it can't be read for certain, or asks for what the task may not. */
export function checkRequest(
  route: ModelRoute,
  plain: Buffer,
  rules: MeterRules,
  known: Conversations,
): CheckedRequest {
  if (route.kind === 'list') return { onward: Buffer.alloc(0), body: {}, model: undefined };
  const written = parseStrictly(plain);
  const survey = new Survey(rules.tools);
  const body = folded(written, route.api, survey) as Members;
  const model = route.model ?? textOf(body.model);
  if (route.kind === 'ask') return { onward: plain, body, model };

  const previous = previousReply(body);
  const asked = { written, body, survey, bytes: plain.length, carried: previous ? known.tokensUpTo(previous) : 0 };
  const forced = route.api === 'chat' && route.kind === 'generate' ? forceUsage(plain, written, body) : undefined;
  return {
    onward: forced ?? plain,
    body,
    model,
    demand: demandOf(route, asked),
    likelyInput: likelyInput(asked),
    hidesUsage: forced !== undefined,
  };
}
