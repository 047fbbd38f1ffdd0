import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { SpecInput } from '../../../shared/spec.ts';
import { MODEL_SERVICES } from '../../../shared/upstream.ts';
import type { TestBox } from './box.ts';
import type { TestTask } from './task.ts';
import { until } from './wait.ts';

/** A task whose upstreams the caller uses in the worker's place. */
export interface ModelTask {
  task: TestTask;
  /** Resolves to the worker's variables, with base URLs and placeholders. They are new after each restart of the core. */
  variables(): Promise<Record<string, string>>;
}

const WORKER = 'env -0 > "$0/$BOX_TASK.new" && mv "$0/$BOX_TASK.new" "$0/$BOX_TASK.env" && exec sleep 3600';

/** The box must not be isolated, since only then is a task's proxy on the machine's own loopback. */
export async function spawnModelTask(box: TestBox, spec: Partial<SpecInput> = {}): Promise<ModelTask> {
  const task = await box.spawn({ command: ['sh', '-c', WORKER, box.home], upstreams: [...MODEL_SERVICES], ...spec });
  const file = join(box.home, `${task.id}.env`);
  const variables = async (): Promise<Record<string, string>> => {
    await until("the worker's variables", () => existsSync(file));
    const entries = readFileSync(file, 'utf8').matchAll(/([^=\0]+)=([^\0]*)/g);
    rmSync(file);
    return Object.fromEntries([...entries].map(([, name, value]) => [name, value]));
  };
  return { task, variables };
}
