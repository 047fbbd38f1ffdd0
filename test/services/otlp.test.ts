// The otlp app against a real MLflow, as .ci/mlflow installs it.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { startMockModel } from '../../core/clients/testing/mock-model.ts';
import { spawnModelTask } from '../../core/clients/testing/mock-model-task.ts';
import { boxes, cleanups, HIDDEN, ok, until } from '../support.ts';
import { isInstalled, Mlflow } from './mlflow-server.ts';

const CATCH_UP_MS = 180_000;

describe('the otlp app with MLflow', () => {
  const defer = cleanups();
  const { start } = boxes();
  before(function () {
    if (isInstalled()) return;
    console.log('    (skipped: install MLflow with .ci/mlflow)');
    this.skip();
  });

  it('shows a task that ran while it was down as one trace, and no second one when it is sent again', async () => {
    const [server, model] = [await Mlflow.reserve(), await startMockModel([{ say: 'Tea is ready.' }])];
    defer(() => server.close());
    defer(() => model.close());
    const box = await start({ apps: ['otlp', 'example'], vault: { ...server.vault, ...model.vault } });
    const reader = async () => ok(await box.api('GET', '/api/status')).readers.find(({ name }) => name === 'otlp');
    const { task, variables } = await spawnModelTask(box, {
      title: 'Tea',
      prompt: 'Make tea',
      tools: ['example.spend'],
    });
    const { ANTHROPIC_BASE_URL, ANTHROPIC_API_KEY } = await variables();
    const answer = await fetch(`${ANTHROPIC_BASE_URL}/v1/messages`, {
      method: 'POST',
      headers: { 'x-api-key': ANTHROPIC_API_KEY, 'content-type': 'application/json' },
      body: JSON.stringify({
        model: 'claude-haiku-4-5',
        max_tokens: 50,
        messages: [{ role: 'user', content: 'Tea?' }],
      }),
    });
    expect(await answer.text()).to.include('Tea is ready.');
    await task.waitForEvent({ type: 'cost' });
    ok(await task.post('/call', { key: 'a', tool: 'example.spend', input: { cents: 5, on: 'tea' } }));
    ok(await task.post('/step', { text: `Paid with ${model.key}` }));
    await task.finish({ ok: false, error: 'No milk.' });
    expect(await until('the failure', async () => (await reader()).error)).to.include('did not answer');

    await server.start();
    async function shown() {
      await until('the reader', async () => (await reader()).lagEvents === 0, CATCH_UP_MS);
      const locations = [{ type: 'MLFLOW_EXPERIMENT', mlflow_experiment: { experiment_id: '0' } }];
      const { traces } = await server.request('/traces/search', { locations });
      expect(traces).to.have.length(1);
      return (await server.request(`/traces/get?trace_id=${traces[0].trace_id}`)).trace;
    }
    const { trace_info: info, spans } = await shown();
    expect(info.state).to.equal('ERROR');
    expect(info.request_preview).to.include('Make tea');
    expect(JSON.parse(info.trace_metadata['mlflow.trace.tokenUsage'])).to.include({
      input_tokens: 150,
      output_tokens: 20,
    });
    const attribute = (name, key) =>
      JSON.stringify(spans.find((span) => span.name === name).attributes.find((pair) => pair.key === key));
    expect(attribute('invoke_agent Tea', 'mlflow.spanType')).to.include('AGENT');
    expect(attribute('chat claude-haiku-4-5', 'mlflow.spanType')).to.include('CHAT_MODEL');
    expect(attribute('chat claude-haiku-4-5', 'mlflow.spanOutputs')).to.include('Tea is ready.');
    expect(attribute('execute_tool example.spend', 'mlflow.spanType')).to.include('TOOL');
    expect(attribute('execute_tool example.spend', 'mlflow.spanInputs')).to.include('tea');
    expect(JSON.stringify(spans)).to.include(`Paid with ${HIDDEN}`).and.not.include(model.key);

    await box.stop();
    rmSync(join(box.home, 'cursors/otlp'));
    await box.start();
    expect((await shown()).spans).to.have.deep.members(spans);
  }).timeout(900_000);
});
