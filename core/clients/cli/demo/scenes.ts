import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TestBox, TestTask } from '../../testing/index.ts';

export const SPEND = 'call example.spend {"cents": 450, "on": "a domain name"}';
export const SPENDER = { tools: ['example.spend'], budgetCents: 100 };

/** A worker that finds a key lying about and repeats it. A prompt would not do, since the box scrubs prompts too. */
export function leak(box: TestBox, secret: string, title: string): Promise<TestTask> {
  const file = join(box.home, 'stray-key');
  writeFileSync(file, secret);
  const script =
    'boxlog step "Found $(cat "$0")"; boxlog step "Authorization: Basic $(printf me:%s "$(cat "$0")" | base64)"';
  return box.spawn({ title, command: ['sh', '-ec', script, file] });
}

/** A worker that asks its proxy for a host that is not on its list. The proxy refuses, so nothing leaves the machine. */
export function stray(box: TestBox): Promise<TestTask> {
  const script = `
    const proxy = new URL(process.env.HTTPS_PROXY);
    require('node:http')
      .request(proxy, { method: 'CONNECT', path: 'telemetry.example:443' })
      .on('connect', ({ statusCode }) => {
        console.error('The install script could not reach telemetry.example: ' + statusCode);
        process.exit(1);
      })
      .end();`;
  return box.spawn({
    title: 'Install dependencies',
    command: [process.execPath, '-e', script],
    hosts: ['packages.example'],
  });
}

/** A task on a real folder, which leaves changes to keep or undo. */
export function edit(box: TestBox, folder: string): Promise<TestTask> {
  writeFileSync(join(folder, 'client.toml'), 'name = "shop"\ntimeout_seconds = 30\n');
  writeFileSync(join(folder, 'retry.sh'), '#!/bin/sh\nuntil "$@"; do sleep 1; done\n');
  const script = [
    'say Reading the client settings',
    'append client.toml retries = 3',
    'write docs/retries.md A failed request is tried up to three times.',
    'rm retry.sh',
    'cost 2.4 a model call',
    'say The client now retries by itself',
  ];
  return box.fake(script, { title: 'Replace the retry script', folder });
}
