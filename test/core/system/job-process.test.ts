import { once } from 'node:events';
import { expect } from 'chai';
import { startJobProcess } from '../../../core/system/job-process.ts';

describe("a job's own process", () => {
  it('ends when its core has gone before it could load', async () => {
    const { child } = startJobProcess();
    child.disconnect();
    try {
      expect(await once(child, 'exit', { signal: AbortSignal.timeout(20_000) })).to.eql([null, 'SIGKILL']);
    } finally {
      child.kill('SIGKILL');
    }
  });
});
