import { readdirSync } from 'node:fs';
import { expect } from 'chai';
import { runToEnd } from '../../../core/system/run-to-end.ts';

const sh = (script, call = {}) => runToEnd(['/bin/sh', '-c', script], { env: { PATH: process.env.PATH }, ...call });

describe('a program that is run to its end', () => {
  it('gets and gives more than a pipe holds, whatever it writes as errors meanwhile', () => {
    const input = Buffer.alloc(3_000_000, 'in');
    const { code, stdout, stderr } = sh('echo first >&2; yes | head -c 1000000 >&2; cat; exit 3', { input });
    expect([code, stdout.equals(input), stderr.slice(0, 8)]).to.eql([3, true, 'first\ny\n']);
  });

  it('is stopped when it prints too much, and gives no part of that', () => {
    expect(sh('exec yes', { mostBytes: 100_000 })).to.include({ code: 141, stdout: undefined });
    expect(sh('printf abc', { mostBytes: 3 }).stdout.toString()).to.equal('abc');
  });

  it('leaves no descriptor open, even if it cannot be started', () => {
    sh('true');
    const before = readdirSync('/proc/self/fd').length;
    sh('true');
    expect(() => runToEnd(['/no/such/program'], { env: {} })).to.throw(/ENOENT/);
    expect(readdirSync('/proc/self/fd').length).to.be.at.most(before);
  });
});
