import { MessageChannel } from 'node:worker_threads';
import { expect } from 'chai';
import fc from 'fast-check';
import { newsMemory, newsSender, receiveNews } from '../../../core/sandbox/watch/news.ts';

describe("the watcher's news", () => {
  it('arrives whole and in order, whatever its size, however full the ring, and when its count wraps', () => {
    const burst = fc.record({
      count: fc.nat(400),
      text: fc.constantFrom('', 'é'.repeat(1005), '"'.repeat(3000)),
      fetch: fc.boolean(),
    });
    const property = fc.property(fc.array(burst, { maxLength: 6 }), (bursts) => {
      const [memory, { port1, port2 }, sent, taken] = [newsMemory(), new MessageChannel(), [], []];
      new Int32Array(memory).fill(2 ** 31 - 100, 0, 2);
      const send = newsSender(memory, port1);
      const catchUp = receiveNews(memory, port2, (news) => taken.push(news));
      for (const { count, text, fetch } of bursts) {
        for (let n = 0; n < count; n++) {
          sent.push([sent.length, 1, { blocked: n % 3 ? 'a:1' : text }]);
          send(sent.at(-1));
        }
        if (fetch) catchUp();
      }
      catchUp();
      port1.close();
      expect(JSON.stringify(taken)).to.equal(JSON.stringify(sent));
    });
    fc.assert(property, { seed: 1, numRuns: 25 });
  });
});
