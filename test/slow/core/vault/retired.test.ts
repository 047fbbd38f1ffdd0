import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { Retired } from '../../../../core/vault/retired.ts';
import { Vault } from '../../../../core/vault/vault.ts';
import { CREDENTIAL_MASK, Scrubber } from '../../../../shared/scrub/scrubber.ts';
import { tracesOf } from '../../../../shared/scrub/traces.ts';
import { boxes, expectRefusal, folders, HIDDEN, logText, ok, sha256, until } from '../../../support.ts';

const SALT = sha256('salt').slice(0, 32);
const knowing = (retired) => new Scrubber({ values: [], retired, credentials: [] });

describe('traces', () => {
  it('find exactly what the values themselves would', () => {
    const unit = fc.constantFrom(...'abAB1+/ %\\\n"é😀');
    const value = fc.string({ unit, minLength: 8, maxLength: 40 });
    const spellings = [
      (text) => text,
      (text) => text.toUpperCase(),
      (text) => text.slice(1),
      (text) => JSON.stringify(text),
      (text) => encodeURIComponent(text),
      (text) => encodeURIComponent(text).replaceAll('%20', '+'),
      (text) => Buffer.from(text).toString('hex').toUpperCase(),
      (text) => Buffer.from(`a${text}`).toString('base64url'),
    ];
    const spelling = fc.constantFrom(...spellings);
    fc.assert(
      fc.property(fc.array(fc.tuple(value, spelling, fc.string({ unit })), { minLength: 1, maxLength: 4 }), (parts) => {
        const values = parts.map(([one]) => one);
        const text = parts.map(([one, spell, filler]) => spell(one) + filler).join('');
        const traced = knowing({ salt: SALT, text: values.flatMap((one) => tracesOf(SALT, one)).join(' ') });
        expect(traced.spans(text)).to.eql(new Scrubber({ values: [], credentials: values }).spans(text));
      }),
      { seed: 21, numRuns: 500 },
    );
  });
});

describe('the file of traces', () => {
  const folder = folders();
  const keys = Array.from({ length: 1500 }, (_, n) => sha256(String(n)).slice(0, 40));

  it('forgets no key, however many have left, and no line of a long one', () => {
    const path = join(folder(), 'traces');
    const retired = new Retired(path);
    const lines = keys.map((key) => sha256(key));
    retired.remember(new Set([lines.join('\n')]));
    for (let at = 0; at < keys.length; at += 100) retired.remember(new Set(keys.slice(at, at + 100)));
    retired.remember(new Set());
    const scrubber = knowing(new Retired(path).besides([]));
    expect([...keys, ...lines].filter((key) => scrubber.scrub(key) !== CREDENTIAL_MASK)).to.eql([]);
  });

  it('is written as soon as it can be, and the secret is hidden meanwhile', async () => {
    const [path, traces] = [join(folder(), 'vault.env'), join(folder(), 'later/traces')];
    writeFileSync(path, `A_KEY=${keys[0]}\n`, { mode: 0o600 });
    const vault = new Vault(path, traces);
    const warnings = [];
    vault.watch(
      () => {},
      (warning) => warnings.push(warning),
    );
    expect(vault.scrubber.scrub(keys[0])).to.equal(HIDDEN);
    await until('a warning', () => warnings.length > 0);
    expect(warnings[0]).to.include(`${traces} cannot be written`);
    expect(vault.problem).to.equal(warnings[0]);
    mkdirSync(join(traces, '..'));
    await until('the file', () => statSync(traces, { throwIfNoEntry: false }));
    expect(knowing(new Retired(traces).besides([])).scrub(keys[0])).to.equal(CREDENTIAL_MASK);
  });

  it('is closed to other users again after a restore', () => {
    const path = join(folder(), 'traces');
    new Retired(path).remember(new Set([keys[0]]));
    chmodSync(path, 0o644);
    new Retired(path);
    expect(statSync(path).mode & 0o777).to.equal(0o600);
  });

  it('is never taken for empty when it is damaged', () => {
    const path = join(folder(), 'traces');
    writeFileSync(path, '{"format":1,"salt":');
    expect(() => new Retired(path)).to.throw(`${path} is damaged`);
  });
});

describe('a secret that has left the vault', () => {
  const { start } = boxes();
  const [REPLACED, REMOVED, EDITED, KEPT] = ['first-old-value', 'second old value', 'third-old-value', 'still-there'];

  it('is hidden by later cores, which have no copy of it, until its traces are deleted', async () => {
    const box = await start({ vault: { A_KEY: REPLACED, D_KEY: KEPT }, apps: ['example'] });
    const put = async (name, value) => ok(await box.api('PUT', `/api/vault/${name}`, { value }));
    const logged = async (text) => ok(await (await box.spawn()).post('/step', { text })).text;
    await put('A_KEY', EDITED);
    await put('B_KEY', REMOVED);
    ok(await box.api('DELETE', '/api/vault/B_KEY'));
    await box.stop();
    writeFileSync(join(box.home, 'vault.env'), `D_KEY=${KEPT}\n`);
    await box.restart();

    const old = [REPLACED, REMOVED, EDITED];
    expect(await logged([...old, KEPT].join())).to.equal([...old.map(() => CREDENTIAL_MASK), HIDDEN].join());
    ok(await box.api('POST', '/api/notes', { track: 'mine', data: {}, text: REMOVED }));
    const task = await box.spawn({ tools: ['example.spend'] });
    const input = { cents: 0, on: `${'x '.repeat(1_500_000)}${REPLACED}` };
    ok(await task.post('/call', { tool: 'example.spend', input, key: 'large' }));
    expect(logText(box)).not.to.match(/old.value/);
    for (const file of readdirSync(box.home, { recursive: true, withFileTypes: true })) {
      if (file.isFile()) expect(readFileSync(join(file.parentPath, file.name), 'utf8')).not.to.match(/old.value/);
    }

    const traces = join(box.home, 'vault-traces.json');
    expect(statSync(traces).mode & 0o777).to.equal(0o600);
    await box.stop();
    rmSync(traces);
    await box.restart();
    expect(await logged(REPLACED)).to.equal(REPLACED);
  });

  it('is hidden in a spec, and refused as the name of a home, until it stands in the vault under a plain name', async () => {
    const box = await start({ vault: { DB_PASSWORD: 'postgres' } });
    ok(await box.api('DELETE', '/api/vault/DB_PASSWORD'));
    await box.restart();
    const spec = { title: 'a', command: ['true'] };
    const withHost = () => box.api('POST', '/api/tasks', { ...spec, hosts: ['postgres'] });
    const task = await box.spawn({ command: ['sh', '-c', 'test "$0" = post""gres', 'postgres'] });
    await task.waitForState('done');
    expect(ok(await withHost()).hosts).to.eql([CREDENTIAL_MASK]);
    expectRefusal(await box.api('POST', '/api/tasks', { ...spec, home: 'postgres' }), 400, /"home" is logged as it/);
    expect(logText(box)).not.to.include('postgres');
    ok(await box.api('PUT', '/api/vault/READABLE', { value: 'postgres' }));
    expect(ok(await withHost()).hosts).to.eql(['postgres']);
    expect(ok(await (await box.spawn()).post('/step', { text: 'postgres' })).text).to.equal('postgres');
  });
});
