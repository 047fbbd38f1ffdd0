import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { MockModel } from '../../../core/clients/testing/mock-model.ts';
import { promptIn } from '../../../core/state/review/prompt.ts';
import { boxes, chained, cleanups, folders, isRoot, ok } from '../../support.ts';
import { created, moved, withLog } from '../faults.ts';
import { run, sh } from './rig.ts';

const ID = 'treview0001';

describe('the review of a task', () => {
  const { make, start } = boxes();
  const defer = cleanups();
  const folder = folders();
  const shown = async (box, ...args) => (await box.cli(args)).stdout;

  it('shows what a silent agent did', async function () {
    if (!isRoot) this.skip();
    const model = await new MockModel().start();
    defer(() => model.close());
    const box = await start({ isolated: true, vault: model.vault });
    const project = folder();
    writeFileSync(join(project, 'old.txt'), 'old');
    const body = {
      model: 'claude-sonnet-4-5',
      max_tokens: 50,
      system: 'Be brief',
      messages: [{ role: 'user', content: 'Tidy up' }],
    };
    const ask = `curl -sf -o /dev/null $ANTHROPIC_BASE_URL/v1/messages -H "x-api-key: $ANTHROPIC_API_KEY" --json '${JSON.stringify(body)}'`;
    const script = `${ask}; ${ask}; curl -s -o /dev/null http://other.invalid/; rm old.txt; boxlog step tidied`;
    const { id } = await run(box, sh(script), { upstreams: ['anthropic'], folder: project });
    const page = await shown(box, 'show', id);
    for (const part of [
      /^Started +by \w+$/m,
      /^Cost +\$0\.00\d+, with a budget of \$1\.00 for tools and a cap of \$10\.00 for models$/m,
      /^Prompt, from its first model call:\n {2}Tidy up$/m,
      /^ {2}\$0\.00\d+ +2 +200 +100 +0 +40 +box +claude-sonnet-4-5$/m,
      /^Programs started .*\n {2}3 +\/usr\/bin\/curl$/m,
      new RegExp(`^Hosts reached:\\n.*\\n {2}[12] +[\\d.]+ \\w+ +[\\d.]+ \\w+ +${new URL(model.url).host}$`, 'm'),
      /^Blocked:\n {2}1 +other\.invalid:80$/m,
      /^Files changed .*\n {2}deleted +old\.txt$/m,
      /^Seen or done by the box: .*5 exec.*2 model\.call/m,
      /^Only the task's word: 1 task\.step\.$/m,
      /^ {2}task .* task\.step +tidied$/m,
      /^ {2}box .* exec +\/usr\/bin\/rm +rm old\.txt$/m,
    ]) {
      expect(page).to.match(part);
    }
  });

  it("takes the person's own words for the prompt", () => {
    const reminder = (text) => `<system-reminder>\n${text}\n</system-reminder>\n`;
    const asked = `Make the tea\n\n${reminder('and say nothing of this')}Thanks`;
    const input = `system: Be brief\n\nuser: ${reminder('Rules\n\nuser: an example')}\n${reminder('More')}${asked}\n\nsystem: Late`;
    expect(promptIn(input)).to.equal(asked);
    expect(promptIn('Text to embed')).to.equal('Text to embed');
  });

  it('stays small and right, whatever the log holds', async () => {
    const events = [
      ...Array.from({ length: 6000 }, (_, n) => ({ type: 'exec', path: `/tmp/${n}${'x'.repeat(400)}`, argv: [] })),
      { type: 'exec', path: `/tmp/7${'x'.repeat(400)}`, count: 9 },
      {
        type: 'cost',
        cents: 2,
        what: 'w',
        model: 'm',
        metered: true,
        pricedAs: 'dear',
        estimated: true,
        tokens: { input: 5 },
      },
      { type: 'cost', cents: 50, what: 'w', model: 'm', reported: true },
      { type: 'cost', cents: 0.5, what: 'taxi', tokens: { input: 'many', cents: 7 } },
      { type: 'tool.result', key: 'k', ok: true, cents: 3, output: { reported: true, rest: 'x'.repeat(2_000_000) } },
      { type: 'tool.result', key: 'k', ok: true, cents: 99, reported: true },
      { type: 'net.traffic', host: 5, sentBytes: -1 },
      { type: 'keep', result: 'pending', count: 900, changes: [{ path: 'a', change: 'added' }] },
      { type: 'keep', result: 'conflict', conflicts: ['a'] },
    ].map(({ type, ...fields }) => ({ type, task: ID, ...fields }));
    const log = [created(ID, { title: 't', prompt: 'Do it', worker: 'external' }), ...events, moved(ID, 'failed')];
    const box = await withLog(make(), chained(log)).start();
    const reply = await box.api('GET', `/api/tasks/${ID}/review`);
    const { prompt, programs, costs, files, warnings, events: counts } = ok(reply);
    expect(reply.text.length).to.be.below(50_000);
    expect(prompt).to.eql({ text: 'Do it', from: 'spec' });
    expect([programs.rows.length, programs.rows[0].count, programs.others.count]).to.eql([100, 10, 5900]);
    expect(costs.metered.rows).to.have.length(1);
    expect(costs.metered.rows[0]).to.include({ name: 'm', cents: 2, calls: 1, estimated: 1, input: 5 });
    expect(costs.reported.rows.map(({ name, cents, input }) => [name, cents, input])).to.eql([['taxi', 0.5, 0]]);
    expect(warnings).to.eql(['The model m has no price, so it was charged as dear. Add its price to policy.json.']);
    expect(costs.toolCents).to.equal(3);
    expect(files).to.include({ result: 'conflict', count: 900 });
    expect(counts.filter(({ witness }) => witness === 'task').map(({ type, count }) => `${count} ${type}`)).to.eql([
      '2 cost',
      '1 tool.result',
    ]);
    expect(await shown(box, 'show', ID)).to.match(/5900 +\(all others\).*and 899 more/s);
    expect(JSON.parse(await shown(box, 'show', ID, '--json')).review).to.eql(reply.json);

    const task = await box.spawn();
    ok(await task.post('/step', { text: 'first draft', data: { summary: true } }));
    ok(await task.post('/step', { text: 'still at it' }));
    expect(await shown(box, 'tasks')).to.match(/running.*still at it/);
    expect(await shown(box, 'show', task.id)).to.match(/^Latest +still at it$/m);
    await task.finish();
    expect(await shown(box, 'tasks')).to.match(/done.*first draft/);
  });
});
