// The package as a newcomer gets it: each test installs from the npm registry, outside the checkout.
import { execFile } from 'node:child_process';
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { folders, needsRoot } from '../support.ts';

const NOBODY = 65_534;
/** From version 12, npm installs from git only when told that it may. */
const FLAGS = { 'npm pack': '', 'a git URL': '--allow-git=root' };

/** Without what `npm run` adds, which would let an install lean on this checkout. */
const env = {
  ...process.env,
  PATH: process.env.PATH?.replaceAll(/[^:]*node_modules\/\.bin:/g, ''),
  NODE_OPTIONS: undefined,
  npm_config_local_prefix: undefined,
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
};

/** Runs a shell script with `$1`, `$2`, …, and gives its output. Rejects with all that it printed. */
async function sh(cwd: string, script: string, ...args: string[]): Promise<string> {
  const { stdout } = await promisify(execFile)('sh', ['-ec', script, 'sh', ...args], { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

const USE = `
async function main() {
  const box = await startBox();
  const task = await box.spawn();
  const worker = new Client({ socket: task.socket });
  const { text } = await worker.step('hello');
  const refusal = await worker.step('x'.repeat(70000)).catch((error) => error instanceof Refusal && error.code);
  await box.close();
  console.log(text, refusal);
}
main();`;

const IMPORTS = `import { Client, Refusal } from 'boxlog/client'; import { startBox } from 'boxlog/testing';`;
const REQUIRES = `const { Client, Refusal } = require('boxlog/client'); const { startBox } = require('boxlog/testing');`;

/** Each expected error would vanish, and so fail the check, if a type had decayed to `any`. */
const TYPED = `${IMPORTS}
import { type App } from 'boxlog';
${USE}
export async function misuse() {
  await using box = await startBox();
  // @ts-expect-error
  await box.spawn({ budgetCents: 'plenty' });
  // @ts-expect-error
  (await new Client().task()).task.quota.totalBytes.length;
}
export const app: App = {
  name: 'mine',
  // @ts-expect-error
  tools: [{ name: 'mine.go', description: '', run: (_input, ctx) => ctx.secret(1) }],
};`;

describe('the package', function () {
  this.timeout(600_000);
  const makeFolder = folders();
  const sources = { 'npm pack': '', 'a git URL': '' };
  let repository: string;

  async function clone(): Promise<string> {
    const folder = makeFolder();
    await sh(folder, 'git clone --quiet "$1" .', repository);
    return folder;
  }

  async function expectDemo(cwd: string, command: string): Promise<void> {
    expect(await sh(cwd, command))
      .to.include('[a vault key]')
      .and.include('the chain holds');
  }

  before(async () => {
    // The working tree as it stands, committed or not.
    repository = makeFolder();
    const files = await sh('.', 'git ls-files -z --cached --others --exclude-standard');
    for (const file of files.split('\0').filter(existsSync)) cpSync(file, join(repository, file));
    await sh(repository, 'git init -q; git add -A; git -c user.name=test -c user.email=test@localhost commit -qm all');
    sources['a git URL'] = `git+file://${repository}`;
    const folder = await clone();
    // As the docs have it. The shape of `pack --json` differs between versions of npm.
    sources['npm pack'] = join(folder, (await sh(folder, 'umask 077; npm pack --silent')).trim());
  });

  it('holds the programs, open to all, with their notices and deploy/, and no source', async () => {
    const listing = await sh('/', 'tar -tvf "$1"', sources['npm pack']);
    expect(listing).to.match(/^-rwxr-xr-x .* package\/dist\/boxlog\.cjs$/m);
    expect(listing).to.match(/^-rw-r--r-- .* package\/dist\/broker\.cjs$/m);
    expect(listing).to.include('package/deploy/boxlog.service').and.include('package/dist/portal/index.html');
    expect(listing).not.to.match(/package\/(core|test|scripts)\//);
    const notices = await sh('/', 'tar -xOf "$1" package/dist/NOTICES.txt', sources['npm pack']);
    for (const name of ['undici', 'zod', 'preact', 'commander']) expect(notices).to.include(`== ${name} `);
    for (const name of ['express', 'prom-client']) expect(notices).not.to.include(`== ${name} `);
  });

  it('has a lockfile with no registry address', () => {
    expect(readFileSync('package-lock.json', 'utf8')).not.to.include('"resolved"');
  });

  for (const source of Object.keys(sources)) {
    describe(`from ${source}`, () => {
      let project: string;
      before(async () => {
        project = makeFolder();
        writeFileSync(join(project, 'package.json'), '{"private": true, "type": "module"}');
        await sh(project, `npm install ${FLAGS[source]} "$1" typescript@5`, sources[source]);
      });

      it('runs the demo', () => expectDemo(project, 'node_modules/.bin/boxlog demo'));

      for (const [file, start] of [
        ['use.mjs', `${IMPORTS} import 'boxlog';`],
        ['use.cjs', REQUIRES],
      ]) {
        it(`gives the client and the test kit to ${file}`, async () => {
          writeFileSync(join(project, file), start + USE);
          expect(await sh(project, 'node "$1"', file)).to.equal('hello too_large\n');
        });
      }

      for (const [version, tsc] of [
        ['5', 'node_modules/.bin/tsc'],
        ['7', resolve('node_modules/.bin/tsc')],
      ]) {
        for (const [file, module, moduleResolution] of [
          ['typed.ts', 'nodenext', 'nodenext'],
          ['typed.cts', 'nodenext', 'nodenext'],
          ['typed.ts', 'preserve', 'bundler'],
        ]) {
          it(`has types for ${file} in TypeScript ${version}, ${moduleResolution}, with no skipLibCheck`, async () => {
            const compilerOptions = { strict: true, noEmit: true, target: 'es2022', module, moduleResolution };
            writeFileSync(join(project, file), TYPED);
            writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: [file] }));
            expect(await sh(project, '"$1"', tsc)).to.equal('');
          });
        }
      }

      it('installs globally, and runs the demo', async () => {
        const prefix = makeFolder();
        await sh(prefix, `npm install --global --prefix "$PWD" ${FLAGS[source]} "$1"`, sources[source]);
        await expectDemo(prefix, 'bin/boxlog demo');
      });
    });
  }

  describe('in a fresh clone', () => {
    for (const setUp of ['npm ci && npm run build', 'npm install']) {
      it(`is ready after ${setUp}, so that npm start builds nothing again`, async () => {
        const folder = await clone();
        await sh(folder, `${setUp}; touch dist/mark node_modules/mark`);
        await expectDemo(folder, 'npm start');
        expect(await sh(folder, 'ls dist/mark node_modules/mark >&2; git status --porcelain')).to.equal('');
      });
    }

    describe('of an ordinary user', () => {
      needsRoot('becoming another user');

      it('installs, builds and runs the demo with npm start alone', async () => {
        const [folder, home] = [await clone(), makeFolder()];
        // Root's Node, npm and certificates may lie where nobody else can read them.
        await sh(
          home,
          `mkdir bin; cp "$1" bin/node; cp -r "$(dirname "$(realpath "$(command -v npm)")")/.." npm
          ln -s ../npm/bin/npm-cli.js bin/npm; echo "registry=$(npm config get registry)" > .npmrc
          cp "\${NODE_EXTRA_CA_CERTS:-/dev/null}" ca.pem
          chown -R ${NOBODY}:${NOBODY} . "$2"`,
          process.execPath,
          folder,
        );
        const asNobody = `setpriv --reuid ${NOBODY} --regid ${NOBODY} --clear-groups`;
        const variables = `HOME=${home} PATH=${home}/bin:/usr/bin:/bin NODE_EXTRA_CA_CERTS=${home}/ca.pem`;
        await expectDemo(folder, `${asNobody} env -i ${variables} npm start`);
      });
    });
  });
});
