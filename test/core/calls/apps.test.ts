import { chmodSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { compileSchema } from '../../../core/apps/input-schema.ts';
import { loadApp } from '../../../core/apps/load.ts';
import { boxes, expectRefusal, folders, needsProgram, ok, readLog } from '../../support.ts';
import { call } from './shop.ts';

describe('apps', () => {
  const { make, start } = boxes();
  const folder = folders();

  function writeApp(parent, source, mode = 0o600) {
    mkdirSync(parent, { recursive: true });
    const path = join(parent, 'mine.mjs');
    writeFileSync(path, source);
    chmodSync(path, mode);
    return path;
  }
  const withTool = (fields) =>
    `export default { name: 'mine', tools: [{ name: 't', description: '', run() {}, ${fields} }] }`;

  const BROKEN = {
    'is not JavaScript': ['export default {', /Unexpected/],
    'has no default export': ['export const a = 1', /default export/],
    'has a tool that cannot run': [withTool('run: 5'), /tools\.0\.run/],
    'has a bad schema': [withTool("input: { type: 'text' }"), /input of t is not a valid JSON Schema/],
    'has a reader that reads nothing': [
      "export default { name: 'mine', logReaders: [{ name: 'r' }] }",
      /read or readBatch/,
    ],
    "takes a core's track for its name": ["export default { name: 'security' }", /own tracks/],
    'others can write': [withTool(''), /chmod go-w/, 0o646],
  };
  for (const [what, [source, says, mode]] of Object.entries(BROKEN)) {
    it(`refuses by name one that ${what}`, async () => {
      const path = writeApp(folder(), source, mode);
      expect(await loadApp(path).catch(String))
        .to.include(path)
        .and.match(says);
    });
  }

  it('checks input by either draft, formats included', () => {
    const input = {
      type: 'object',
      properties: { to: { type: 'string', format: 'email' } },
      additionalProperties: false,
    };
    for (const $schema of [
      undefined,
      'http://json-schema.org/draft-07/schema#',
      'https://json-schema.org/draft/2020-12/schema',
    ]) {
      const check = compileSchema({ ...input, $schema });
      check({ to: 'a@example.com' });
      expect(() => check({ to: 'a' })).to.throw(/input\/to must match format "email"/);
      expect(() => check({ cc: 'a' })).to.throw(/\(cc\)/);
    }
  });

  it('stops the boot if two tools share a name', async () => {
    const box = make({ apps: ['example'] });
    writeApp(join(box.home, 'apps'), withTool("name: 'example.spend'"));
    expect(await box.start().catch(String)).to.match(/mine\.mjs.*example\.spend is already in use/);
  });

  it('keeps a built-in app off until it is enabled, which lasts', async () => {
    const box = await start();
    const task = await box.spawn({ tools: ['example.spend'] });
    const spend = (key) => call(task, 'example.spend', { cents: 5, on: 'tea' }, key);
    expect(await spend('a')).to.include({ ok: false });
    ok(await box.api('POST', '/api/apps/example', { enabled: true }));
    await box.restart();
    expect(await spend('b')).to.eql({ ok: true, output: { paid: 5, on: 'tea', test: true } });
    ok(await box.api('POST', '/api/apps/example', { enabled: false }));
    expect(await spend('c')).to.include({ ok: false });
    expect(await spend('b')).to.include({ ok: true });
    expectRefusal(await box.api('POST', '/api/apps/constructor', { enabled: true }), 404, /example, elastic, jira/);
  });

  it('finds duplicates in a long list without comparing every pair', () => {
    const check = compileSchema({ type: 'array', uniqueItems: true });
    const items = Array.from({ length: 50_000 }, (_, n) => ({ n, other: 0 }));
    check(items);
    expect(() => check([...items, { other: 0, n: 7 }])).to.throw(/duplicate items/);
  });

  it('runs the example of docs/tools.md as the page shows it', async function () {
    needsProgram(this, 'curl');
    const page = readFileSync(new URL('../../../docs/tools.md', import.meta.url), 'utf8');
    const box = make({ vault: { VOUCHER_KEY: 'made-up-signing-key' } });
    writeApp(join(box.home, 'apps'), /```js\n(.*?)```/s.exec(page)[1]);
    await box.start();
    const [, tool, script] = /boxlog run --tool (\S+) -- sh -c '(.*?)'\n```/s.exec(page);
    const { code, stdout } = await box.cli(['run', '--tool', tool, '--', 'sh', '-c', script]);
    expect(code).to.equal(0);
    expect(JSON.parse(stdout)).to.include({ ok: true });
    expect(page).to.include(stdout.trim());
    expect(readLog(box).find(({ type }) => type === 'tool.result').cents).to.equal(50);
  });
});
