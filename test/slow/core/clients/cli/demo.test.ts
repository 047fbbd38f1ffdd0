import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { DIST } from '../../../../../core/system/paths.ts';
import { folders } from '../../../../support.ts';

describe('boxlog demo', () => {
  const folder = folders();

  it('ends at Ctrl-C, and removes its box', async () => {
    const TMPDIR = folder();
    const demo = spawn(process.execPath, [join(DIST, 'boxlog.cjs'), 'demo'], { env: { ...process.env, TMPDIR } });
    await once(demo.stdout, 'data');
    expect(readdirSync(TMPDIR)).not.to.eql([]);
    demo.kill('SIGINT');
    expect(await once(demo, 'exit')).to.eql([130, null]);
    expect(readdirSync(TMPDIR)).to.eql([]);
  });
});
