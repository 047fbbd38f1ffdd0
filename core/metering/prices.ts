// From tokens to cents: what a call did cost, and the most that it can.
import type { Tokens, WorstCase } from '../../shared/events.ts';
import { type Demand, type ModelUsage, OUTPUT_TOKENS, type Terms } from '../../shared/link/model.ts';
import type { ModelService } from '../../shared/upstream.ts';
import type { PolicyFields } from '../policy/schema.ts';
import { addCents } from '../state/ledger.ts';
import { modelId } from '../state/model-calls.ts';
import { type PriceList, type Rates, ratesOf } from './price-list.ts';

/** The widest window of the services' current models. */
const WINDOW_TOKENS = 1_050_000;
/** Anthropic's surcharges, which the list leaves out. */
const FAST_FACTOR = 2;
const US_ONLY_FACTOR = 1.1;
/** Dollars for a thousand, where a model's own price does not say. */
const WEB_SEARCHES_DOLLARS = 10;
const FILE_SEARCHES_DOLLARS = 2.5;
/** A reply does not say what these cost. They stand for a large image of high quality, and a small container. */
const IMAGES_DOLLARS = 250;
const CONTAINERS_DOLLARS = 30;

interface Tariff {
  rates(inputTokens: number, tier: string | undefined): Rates;
  windowTokens: number;
  /** The service's dearest model, if it stands in for one that has no price. */
  pricedAs?: string;
}

export interface Charge {
  cents: number;
  tokens: Required<Tokens>;
  estimated: boolean;
  pricedAs?: string;
}

function centsFor(usage: ModelUsage, tariff: Tariff, { tier, fast, usOnly }: Terms): number {
  const { input = 0, output = 0, cacheWrite = 0, cacheRead = 0, webSearches = 0, fileSearches = 0 } = usage;
  const rates = tariff.rates(input + cacheWrite + cacheRead, tier);
  const { input_mtok: inputRate = 0, output_mtok: outputRate = 0, cache_write_mtok: writeRate = inputRate } = rates;
  const extra = (part = 0, whole: number, rate: number | undefined, usual: number): number =>
    Math.min(part, whole) * Math.max((rate ?? usual) - usual, 0);
  const microdollars =
    input * inputRate +
    output * outputRate +
    cacheWrite * writeRate +
    cacheRead * (rates.cache_read_mtok ?? inputRate) +
    extra(usage.cacheWriteHour, cacheWrite, rates.cache_write_1h_mtok, writeRate) +
    extra(usage.inputAudio, input, rates.input_audio_mtok, inputRate) +
    extra(usage.outputAudio, output, rates.output_audio_mtok, outputRate) +
    extra(usage.outputImage, output, rates.output_image_mtok, outputRate);
  const millidollars =
    webSearches * (rates.web_searches_kcount ?? WEB_SEARCHES_DOLLARS) +
    fileSearches * (rates.storage_searches_kcount ?? FILE_SEARCHES_DOLLARS) +
    (usage.images ?? 0) * IMAGES_DOLLARS +
    (usage.containers ?? 0) * CONTAINERS_DOLLARS;
  const factor = (fast ? FAST_FACTOR : 1) * (usOnly ? US_ONLY_FACTOR : 1);
  return addCents((microdollars * factor) / 10_000, millidollars / 10);
}

/** The prices of one service's models. */
export class Prices {
  private readonly service: ModelService;
  private readonly list: PriceList;
  private readonly own: PolicyFields['prices'];

  constructor(service: ModelService, list: PriceList, own: PolicyFields['prices']) {
    this.service = service;
    this.list = list;
    this.own = own;
  }

  /**
   * `asked` is the model that the request named. A service often answers under a longer name, such as one with a date,
   * so `asked` also stands for the first of `used`.
   */
  charge(used: ModelUsage[], asked: string | undefined, terms: Terms): Charge {
    const charge: Charge = { cents: 0, tokens: { input: 0, output: 0, cacheWrite: 0, cacheRead: 0 }, estimated: false };
    used.forEach((usage, index) => {
      const tariff = this.tariff(usage.model, index === 0 ? asked : undefined);
      charge.cents = addCents(charge.cents, centsFor(usage, tariff, terms));
      charge.pricedAs ??= tariff.pricedAs;
      charge.estimated ||= Boolean(tariff.pricedAs || usage.images || usage.containers);
      for (const kind of Object.keys(charge.tokens) as (keyof Tokens)[]) charge.tokens[kind] += usage[kind] ?? 0;
    });
    return charge;
  }

  /** Takes every token at the dearest rate that the request leaves open, and each helper as a further whole call. */
  worstCase(demand: Demand, asked: string | undefined): WorstCase {
    const { caches, answers, helpers } = demand;
    // The service may serve a call at its usual price although a cheaper tier was asked for.
    const terms = { ...demand.terms, tier: demand.terms.tier === 'flex' ? undefined : demand.terms.tier };
    const worst = { cents: 0, tokens: { input: 0, output: 0 } };
    for (const model of [asked, ...helpers]) {
      const tariff = this.tariff(model);
      const { windowTokens } = tariff;
      // A model's window can be widened by a header, so only the widest of all is sure to be a bound.
      const widest = Math.max(windowTokens, WINDOW_TOKENS);
      const input = Math.min(demand.input ?? windowTokens, widest);
      const output = answers * Math.min(demand.output ?? Math.min(OUTPUT_TOKENS[this.service], windowTokens), widest);
      const written = { output, outputAudio: output, outputImage: output };
      const ways: ModelUsage[] = [{ input, inputAudio: input, ...written }];
      if (caches) ways.push({ cacheWrite: input, cacheWriteHour: caches === 'hour' ? input : 0, ...written });
      worst.cents = addCents(worst.cents, Math.max(...ways.map((usage) => centsFor(usage, tariff, terms))));
      worst.tokens.input += input;
      worst.tokens.output += output;
    }
    return worst;
  }

  /** The policy's price for any of these names beats the bundled one. */
  private tariff(...names: (string | undefined)[]): Tariff {
    const ids = names.flatMap((name) => (name ? [modelId(name)] : []));
    const [listed] = ids.flatMap((id) => this.list.find(this.service, id) ?? []);
    const [own] = ids.flatMap((id) => Object.entries(this.own).filter(([name]) => modelId(name) === id));
    const windowTokens = listed?.context_window ?? WINDOW_TOKENS;
    if (own) {
      const { input, output, cacheRead, cacheWrite } = own[1];
      const rates = {
        input_mtok: input,
        output_mtok: output,
        cache_read_mtok: cacheRead,
        cache_write_mtok: cacheWrite,
      };
      return { rates: () => rates, windowTokens };
    }
    const model = listed ?? this.list.dearest(this.service);
    return {
      rates: (inputTokens, tier) => ratesOf(model, inputTokens, tier),
      windowTokens,
      pricedAs: listed ? undefined : model.id,
    };
  }
}
