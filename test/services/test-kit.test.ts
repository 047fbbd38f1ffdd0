// The test kit as a user has it: the built `boxlog/testing`, its shipped types, and an agent on Anthropic's own SDK.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { startBox, startMockModel } from 'boxlog/testing';
import { expect } from 'chai';
import { folders, needsRoot } from '../support.ts';

const WAIT_MS = 60_000;

const AGENT = `
import Anthropic from ${JSON.stringify(import.meta.resolve('@anthropic-ai/sdk'))};
const request = { model: 'claude-haiku-4-5', max_tokens: 500, messages: [{ role: 'user', content: globalThis.question }] };
console.log(await new Anthropic().messages.stream(request).finalText());`;

const TYPED = `
import { startBox } from 'boxlog/testing';
const task = await (await startBox()).spawn();
export const texts: string[] = (await task.events('task.step')).map(({ text }) => text);
export const cents: number = (await task.waitForEvent({ type: 'cost' })).cents;
// @ts-expect-error
(await task.waitForEvent({ type: 'task.step' })).cents;
export const paths: string[] = (await task.diff()).map(({ path }) => path);`;

describe('the built test kit', () => {
  const makeFolder = folders();

  it("runs an agent from relative scripts, and gives its model's calls, its cost and its output", async () => {
    const [setUp, agent] = ['set-up.cjs', 'agent.mjs'].map((name) => relative('.', join(makeFolder(), name)));
    writeFileSync(setUp, "globalThis.question = 'Tea?';");
    writeFileSync(agent, AGENT);
    using model = await startMockModel([{ say: ['Yes, ', 'please.'], usage: { input: 1000, output: 200 } }]);
    await using box = await startBox({ vault: model.vault });
    const task = await box.spawn({ command: ['node', '--require', setUp, agent], upstreams: ['anthropic'] });
    expect(await task.waitForState('done', WAIT_MS)).to.include({ costCents: 0.2 });
    expect((await task.events('model.call')).map(({ input }) => input)).to.eql(['user: Tea?']);
    expect(await task.output()).to.equal('Yes, please.\n');
  });

  it('narrows events to their type', () => {
    const project = makeFolder();
    mkdirSync(join(project, 'node_modules'));
    symlinkSync(resolve('.'), join(project, 'node_modules/boxlog'));
    writeFileSync(join(project, 'typed.mts'), TYPED);
    const flags = ['--strict', '--noEmit', '--module', 'nodenext', '--target', 'es2022', 'typed.mts'];
    const { status, stdout } = spawnSync(resolve('node_modules/.bin/tsc'), flags, { cwd: project, encoding: 'utf8' });
    expect({ status, stdout }).to.eql({ status: 0, stdout: '' });
  });

  describe('with isolation', () => {
    needsRoot('confining a task');

    it("shows a task's changes, and keeps them", async () => {
      const folder = makeFolder();
      await using box = await startBox({ isolated: true });
      const task = await box.spawn({ command: ['sh', '-c', 'echo tea > made.txt'], folder });
      await task.waitForState('done', WAIT_MS);
      expect((await task.diff()).map(({ path, change }) => [path, change])).to.eql([['made.txt', 'added']]);
      await task.keep();
      expect(readFileSync(join(folder, 'made.txt'), 'utf8')).to.equal('tea\n');
    });
  });
});
