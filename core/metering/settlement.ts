// The events that end a model call.
import type { EventFields } from '../../shared/events.ts';
import type { ResultReport } from '../../shared/link/model.ts';
import type { NewEvent } from '../state/journal.ts';
import type { Prices } from './prices.ts';

type Call = EventFields['model.call'];
type Cost = Pick<EventFields['cost'], 'cents' | 'tokens' | 'model' | 'estimated' | 'pricedAs'>;

function costEvent({ key, upstream, model: asked }: Call, cost: Cost): NewEvent {
  const { cents, tokens, model = asked, estimated, pricedAs } = cost;
  const what = `model call (${upstream})${pricedAs ? `, priced as ${pricedAs}: policy.json has no price for it` : ''}`;
  return ['cost', { cents, what, upstream, model, tokens, key, metered: true, estimated, pricedAs }];
}

/** The charge for a call whose usage nobody saw. */
export function worstCost(call: Call): NewEvent[] {
  return call.worst ? [costEvent(call, { ...call.worst, estimated: true })] : [];
}

export function usedCost(call: Call, { used, estimated, terms = {} }: ResultReport, prices: Prices): NewEvent[] {
  if (!used) return worstCost(call);
  if (used.length === 0) return [];
  const counted = used.map((usage) => ({ ...usage, input: usage.input ?? call.worst?.tokens.input }));
  const charge = prices.charge(counted, call.model, terms);
  return [costEvent(call, { ...charge, model: used[0]?.model, estimated: estimated || charge.estimated || undefined })];
}

export function settlement(call: Call, report: ResultReport, ms: number, cost: NewEvent[]): NewEvent[] {
  const { status, stop, output, error } = report;
  const charged = cost.length > 0 || undefined;
  return [['model.result', { key: call.key, status, ms: Math.round(ms), stop, charged, output, error }], ...cost];
}
