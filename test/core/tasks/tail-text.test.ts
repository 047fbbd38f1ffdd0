import { expect } from 'chai';
import { HELD_BYTES, scrubbedTail } from '../../../core/tasks/tail-text.ts';
import { Scrubber } from '../../../shared/scrub/scrubber.ts';

describe("the tail of a task's output", () => {
  it('hides a credential wherever the cut falls in what reveals it', () => {
    const scrubber = new Scrubber({ values: [], credentials: [] });
    for (const before of ['mysql -p', 'Authorization: Bearer ']) {
      const line = `${before}Zq60rosebud\n`;
      for (let kept = 1; kept <= line.length; kept++) {
        const held = Buffer.from(line + '.'.repeat(HELD_BYTES / 2 - kept));
        expect(scrubbedTail(scrubber, held, false)).not.to.match(/bud|Zq/);
      }
    }
  });

  it('starts with a whole character', () => {
    const scrubber = new Scrubber({ values: [], credentials: [] });
    for (const isTerminal of [false, true]) {
      for (const end of ['', '.', '..', '...']) {
        const held = Buffer.from('😀'.repeat(HELD_BYTES / 4) + end);
        expect(scrubbedTail(scrubber, held, isTerminal).slice(0, 2)).to.equal('😀');
      }
    }
  });
});
