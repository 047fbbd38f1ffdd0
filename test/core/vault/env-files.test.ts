import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { credentialsIn } from '../../../core/vault/env-file.ts';
import { readEnvValues } from '../../../core/vault/env-files.ts';
import { folders } from '../../support.ts';

const VALUE = 'made-up-välue-123';

describe("a project's .env file", () => {
  it('is read however people write and save it', () => {
    const lines = [
      `API_KEY=${VALUE}`,
      `  export db_pass = "${VALUE}"  # note`,
      `SECRET_KEY_BASE='${VALUE}';`,
      `# OLD_TOKEN=${VALUE}`,
      `TOKEN: ${VALUE}`,
      `$env:TOKEN = "${VALUE}"`,
      `TOKEN="${VALUE}`,
      `not a line\nNAME="never closed\nTOKEN=${VALUE}\nOTHER="x"`,
      `TOKEN=\${OTHER:-${VALUE}}`,
      `DATABASE_URL=postgres://app:${VALUE}@db/main`,
    ];
    const savings = [
      (text) => Buffer.from(text),
      (text) => Buffer.from(`\ufeff${text}\n\n`.replaceAll('\n', '\r\n')),
      (text) => Buffer.from(`A=1\r${text}\r`),
      (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
      (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
      (text) => Buffer.from(text, 'latin1'),
    ];
    for (const line of lines) for (const save of savings) expect(credentialsIn(save(line)), line).to.include(VALUE);
    expect(credentialsIn(Buffer.from('KEY="first-line-of-it\nsecond"\n'))).to.eql(['first-line-of-it\nsecond']);
  });

  it('has nothing to hide in plain names, short values, references and comments', () => {
    const text = `NAME=${VALUE}\nKEY=elevenchars # ask the team\nTOKEN=\${SOME_OTHER_NAME}\n# KEY: get one from the site\nPASS= # not set on purpose`;
    expect(credentialsIn(Buffer.from(text))).to.eql([]);
  });
});

describe("the search of a task's folder", () => {
  const folder = folders();
  function tree(files) {
    const root = folder();
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), text);
    }
    return root;
  }

  it('reads subfolders, follows no link to what the task cannot read, and waits on no pipe', () => {
    const outside = tree({ '.env': 'KEY=outside-the-folder' });
    const root = tree({
      '.env.local': 'KEY=at-the-very-top',
      'apps/web/prod.env': 'KEY=in-a-subfolder',
      'node_modules/x/.env': 'KEY=of-a-dependency',
    });
    chmodSync(outside, 0o700);
    symlinkSync(join(outside, '.env'), join(root, '.env'));
    symlinkSync(outside, join(root, 'linked'));
    execFileSync('mkfifo', [join(root, '.env.pipe')]);
    expect(readEnvValues({ base: root }, ['known-from-before'])).to.eql({
      credentials: ['known-from-before', 'at-the-very-top', 'in-a-subfolder'],
      missed: undefined,
    });
  });

  it('follows a link into the folder, into a mount, and to a file that everyone can read', () => {
    const [mount, common] = [tree({ a: 'KEY=in-a-shown-mount' }), tree({ a: 'KEY=open-to-everyone' })];
    const base = tree({ 'config/keys': 'KEY=inside-the-folder' });
    for (const closed of [mount, base]) chmodSync(closed, 0o700);
    chmodSync(join(common, 'a'), 0o644);
    const targets = ['config/keys', join(mount, 'a'), join(common, 'a'), 'nowhere', '.env.4', '/dev/zero', 'config'];
    for (const [at, target] of targets.entries()) symlinkSync(target, join(base, `.env.${at}`));
    expect(readEnvValues({ base, shown: [mount] }, [])).to.eql({
      credentials: ['inside-the-folder', 'in-a-shown-mount', 'open-to-everyone'],
      missed: undefined,
    });
  });

  it('says so when a bound keeps it from a value, and keeps those nearest the top', () => {
    const many = Array.from({ length: 5000 }, (_, n) => `KEY_${n}=value-number-${n}`).join('\n');
    const { credentials, missed } = readEnvValues(
      { base: tree({ '.env': 'KEY=at-the-very-top', 'a/.env': many }) },
      [],
    );
    expect(credentials).to.have.length(2000).and.include('at-the-very-top');
    expect(missed).to.include('a/.env');
    expect(readEnvValues({ base: tree({ '.env': '\n'.repeat(2 ** 20 + 1) }) }, []).missed).to.include('over 1 MiB');
  });
});
