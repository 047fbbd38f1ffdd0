// The bundled prices, as @pydantic/genai-prices states them. A test holds this reading of them to the library's own.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { ConditionalPrice, MatchLogic, ModelInfo, ModelPrice } from '@pydantic/genai-prices';
import { MIB } from '../../shared/limits.ts';
import type { ModelService } from '../../shared/upstream.ts';
import { DIST } from '../system/paths.ts';

const LIST_BYTES = 16 * MIB;
const LOAD_TIMEOUT_MS = 60_000;

/** Each service's dearest current model. The list does not say which are current, and some retired ones cost more. */
const DEAREST: Record<ModelService, string> = {
  anthropic: 'claude-fable-5',
  openai: 'gpt-5.5-pro',
  google: 'gemini-4-argon',
};

/** US dollars, by the library's names: `input_mtok` is for a million tokens, `web_searches_kcount` for a thousand. */
export type Rates = Partial<Record<string, number>>;

function matches(rule: MatchLogic, id: string): boolean {
  if ('or' in rule) return rule.or.some((inner) => matches(inner, id));
  if ('and' in rule) return rule.and.every((inner) => matches(inner, id));
  if ('equals' in rule) return id === rule.equals.toLowerCase();
  if ('starts_with' in rule) return id.startsWith(rule.starts_with.toLowerCase());
  if ('ends_with' in rule) return id.endsWith(rule.ends_with.toLowerCase());
  if ('contains' in rule) return id.includes(rule.contains.toLowerCase());
  return new RegExp(rule.regex).test(id);
}

/** A discount for certain hours is never counted on. */
function inForce({ constraint }: ConditionalPrice): boolean {
  return !constraint || (constraint.type === 'start_date' && Date.parse(constraint.start_date) <= Date.now());
}

function pricesToday({ prices, price_variants: variants = [] }: ModelInfo, tier: string | undefined): ModelPrice {
  const usual = Array.isArray(prices) ? (prices.findLast(inForce) ?? prices[0])?.prices : prices;
  const ofTier = variants.filter((variant) => tier && variant.when.service_tier === tier && inForce(variant));
  // The first variant that has a price decides it.
  return Object.assign({}, usual, ...ofTier.toReversed().map((variant) => variant.prices));
}

/** A model's rates today. Some rise, for every token of the call, once its input passes a size. */
export function ratesOf(model: ModelInfo, inputTokens: number, tier?: string): Rates {
  const rates: Rates = {};
  for (const [unit, price] of Object.entries(pricesToday(model, tier))) {
    if (typeof price !== 'object') rates[unit] = price;
    else rates[unit] = price.tiers.findLast(({ start }) => inputTokens > start)?.price ?? price.base;
  }
  return rates;
}

export class PriceList {
  private readonly models: Record<ModelService, ModelInfo[]>;

  constructor(models: PriceList['models']) {
    this.models = models;
  }

  static async load(): Promise<PriceList> {
    const options = { env: {}, maxBuffer: LIST_BYTES, timeout: LOAD_TIMEOUT_MS };
    const { stdout } = await promisify(execFile)(process.execPath, [join(DIST, 'lib/price-list.js')], options);
    return new PriceList(JSON.parse(stdout));
  }

  /** `id` is in lower case. A gateway speaks one service's API for the models of others, so those are looked at next. */
  find(service: ModelService, id: string): ModelInfo | undefined {
    const among = (models: ModelInfo[]) => models.find(({ match }) => matches(match, id));
    return among(this.models[service]) ?? among(Object.values(this.models).flat());
  }

  dearest(service: ModelService): ModelInfo {
    return this.find(service, DEAREST[service]) as ModelInfo;
  }
}
