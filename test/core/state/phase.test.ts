import { expect } from 'chai';
import { nextPhase } from '../../../core/state/phase.ts';

const after = (...happenings) => happenings.reduce(nextPhase, 'ready');

describe("a task's phase", () => {
  it('goes back after a refused end only if no worker was lost', () => {
    expect(after('endBegun', 'endRefused')).to.equal('ready');
    expect(after('workerStarted', 'endBegun', 'endRefused')).to.equal('stopping');
    expect(after('workerStarted', 'endBegun', 'endRefused', 'endBegun', 'endLogged')).to.equal('ended');
  });

  it('lets what is under way finish while the core stops, and never reopens', () => {
    expect(after('coreStopping', 'workerStarted')).to.equal('suspended');
    expect(after('endBegun', 'coreStopping', 'endRefused')).to.equal('suspended');
    expect(after('endBegun', 'coreStopping', 'endLogged')).to.equal('ended');
  });

  it('refuses a second worker and a second end', () => {
    expect(() => after('workerStarted', 'workerStarted')).to.throw(/working/);
    expect(() => after('endBegun', 'endLogged', 'endBegun')).to.throw(/ended/);
  });
});
