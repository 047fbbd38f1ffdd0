import { calcPrice, findProvider } from '@pydantic/genai-prices';
import { expect } from 'chai';
import { PriceList } from '../../../core/metering/price-list.ts';
import { Prices } from '../../../core/metering/prices.ts';
import { MODEL_SERVICES } from '../../../shared/upstream.ts';

const MILLION = { input: 1e6, output: 1e6 };

describe('prices', () => {
  const loaded = { list: undefined };
  before(async () => {
    loaded.list = await PriceList.load();
  });
  const of = (service, own = {}) => new Prices(service, loaded.list, own);

  it("are the library's own, for every model that it lists", () => {
    for (const providerId of MODEL_SERVICES) {
      for (const { id } of findProvider({ providerId }).models) {
        for (const [input, tier] of [[1000], [300_000], [1000, 'default'], [1000, 'priority'], [300_000, 'flex']]) {
          const usage = {
            input_tokens: input + 500,
            cache_read_tokens: 200,
            cache_write_tokens: 300,
            output_tokens: 70,
          };
          const theirs = calcPrice(usage, id, { providerId, priceContext: tier && { service_tier: tier } });
          if (!theirs) continue;
          const { cents } = of(providerId).charge([{ input, cacheRead: 200, cacheWrite: 300, output: 70 }], id, {
            tier,
          });
          expect(cents, `${id} ${input} ${tier}`).to.be.closeTo(theirs.total_price * 100, 1e-9);
        }
      }
    }
  });

  it('follow the policy first, under the name that was asked for or the one that answered', () => {
    const prices = of('openai', { 'GPT-4o': { input: 1, output: 2 } });
    const cents = (model, asked) => prices.charge([{ ...MILLION, cacheRead: 1e6, model }], asked, {}).cents;
    expect([cents('gpt-4o-2024-08-06', 'gpt-4o'), cents('gpt-4o', 'alias')]).to.deep.equal([400, 400]);
    expect(cents('gpt-4o-mini', 'alias')).to.equal(82.5);
  });

  it("take a model with no price as the service's dearest, and say so", () => {
    for (const [service, cents] of Object.entries({ anthropic: 6, openai: 21, google: 2.4 })) {
      for (const model of ['new-model', 'constructor', undefined]) {
        expect(of(service).charge([{ input: 1000, output: 1000 }], model, {})).to.include({ cents, estimated: true });
      }
    }
  });

  it('add what the library leaves out', () => {
    const cents = (usage, terms = {}) => of('anthropic').charge([{ input: 0, ...usage }], 'claude-opus-5', terms).cents;
    expect(cents({ cacheWrite: 2e6, cacheWriteHour: 1e6 })).to.equal(1625);
    expect(cents({ ...MILLION, webSearches: 2 }, { fast: true, usOnly: true })).to.equal(6602);
    const helped = of('anthropic').charge([MILLION, { ...MILLION, model: 'claude-opus-5' }], 'claude-haiku-4-5', {});
    expect(helped).to.include({ cents: 3600, estimated: false });
  });

  it('give a worst case that no use within the demand passes', () => {
    const demand = { input: 1000, output: 100, answers: 2, caches: 'hour', helpers: [], terms: { fast: true } };
    const worst = (changes, model = 'claude-opus-5') => of('anthropic').worstCase({ ...demand, ...changes }, model);
    const dearest = { cacheWrite: 1000, cacheWriteHour: 1000, output: 200 };
    expect(worst({}).cents).to.equal(of('anthropic').charge([dearest], 'claude-opus-5', { fast: true }).cents);
    expect(worst({ input: undefined, output: undefined }, 'claude-haiku-4-5').tokens).to.deep.equal({
      input: 200_000,
      output: 256_000,
    });
    expect(worst({ input: 1e12, output: 1e12, answers: 1 }).tokens).to.deep.equal({
      input: 1_050_000,
      output: 1_050_000,
    });
  });
});
