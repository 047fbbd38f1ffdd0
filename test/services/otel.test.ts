// A real agent framework and OpenTelemetry's own SDK, as .ci/frameworks installs them, against the mock model.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { startMockModel } from '../../core/clients/testing/mock-model.ts';
import { boxes, cleanups, HIDDEN, needsRoot, ok } from '../support.ts';

const FOLDER = process.env.BOXLOG_TEST_FRAMEWORKS ?? '/opt/boxlog-frameworks';
const SOURCE = readFileSync(new URL('otel-agent.mjs', import.meta.url), 'utf8');
const AGENT = ['node', '--input-type=module', '-e', SOURCE, FOLDER];

describe('the AI SDK under --otel', () => {
  const defer = cleanups();
  const { start } = boxes();
  before(function () {
    if (existsSync(join(FOLDER, 'node_modules/ai'))) return;
    console.log('    (skipped: install the framework with .ci/frameworks)');
    this.skip();
  });

  /** Runs the agent, checks what its spans became, and gives its task's costs. */
  async function run(isolated, flagsFor) {
    const model = await startMockModel();
    defer(() => model.close());
    const lookUp = (city) => ({ tool: 'weather', input: { city } });
    model.turns = [lookUp(`Oslo ${model.key}`), lookUp('Atlantis'), { say: 'It is warm.' }];
    const box = await start({ isolated, vault: model.vault });
    const { code, stdout, stderr } = await box.cli(['run', '--otel', ...flagsFor(model), ...AGENT]);
    expect([code, stdout], stderr).to.eql([0, 'It is warm.\n']);

    const [task] = ok(await box.api('GET', '/api/tasks'));
    const of = (type) => box.events({ type });
    const city = `Oslo ${HIDDEN}`;
    expect((await of('tool.call')).map(({ tool, input, reported }) => [tool, input, reported])).to.eql([
      ['weather', { city }, true],
      ['weather', { city: 'Atlantis' }, true],
    ]);
    const results = (await of('tool.result')).map(({ output, error }) => output ?? error);
    expect(results).to.eql([{ city, degrees: 21 }, 'No such city']);
    const steps = await of('task.step');
    expect(steps.map(({ text, data }) => [text, data.agent])).to.eql([['invoke_agent gpt-4o-mini', 'forecaster']]);
    expect(JSON.stringify(steps[0].data.output)).to.include('It is warm.');
    // Each of the three turns has a span of its own, and one for its call of the model.
    expect((await of('task.state')).at(-1).droppedSpans).to.equal(6);
    const costs = await of('cost');
    expect(task.costCents).to.be.closeTo(
      costs.reduce((sum, { cents }) => sum + cents, 0),
      1e-6,
    );
    return costs.map(({ metered }) => metered);
  }

  describe('confined', () => {
    needsRoot('confining an agent');
    it('is recorded from protobuf, and each call of the model is counted once', async () => {
      expect(await run(true, () => ['--mount', FOLDER, '--upstream', 'openai', '--'])).to.eql([true, true, true]);
    });
  });

  it('is recorded from packed JSON without isolation', async () => {
    const env = ['OTEL_EXPORTER_OTLP_PROTOCOL=http/json', 'OTEL_EXPORTER_OTLP_COMPRESSION=gzip'];
    expect(await run(false, () => ['--upstream', 'openai', '--', 'env', ...env])).to.eql([true, true, true]);
  });

  it('is recorded as an external command', async () => {
    const flags = ({ url }) => ['--external', '--', 'env', `OPENAI_BASE_URL=${url}/v1`, 'OPENAI_API_KEY=x'];
    expect(await run(false, flags)).to.eql([]);
  });
});
