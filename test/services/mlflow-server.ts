import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from '../../core/clients/cli/demo/free-port.ts';
import { until } from '../../core/clients/testing/index.ts';

const BIN = join(process.env.MLFLOW_PREFIX ?? '/var/tmp/boxlog-mlflow', 'bin');
const START_MS = 600_000;

export const isInstalled = (): boolean => existsSync(join(BIN, 'mlflow'));

/** A real MLflow on a loopback port, which is known before it starts. */
export class Mlflow {
  readonly url: string;
  private readonly folder = mkdtempSync(join(tmpdir(), 'boxlog-mlflow-'));
  private server?: ChildProcess;

  private constructor(port: number) {
    this.url = `http://127.0.0.1:${port}`;
  }

  static async reserve(): Promise<Mlflow> {
    return new Mlflow(await freePort());
  }

  /** Vault values that send a box's traces to its default experiment. */
  get vault(): Record<string, string> {
    return { OTEL_EXPORTER_OTLP_ENDPOINT: this.url, OTEL_EXPORTER_OTLP_HEADERS: 'x-mlflow-experiment-id=0' };
  }

  async start(): Promise<void> {
    const env = {
      PATH: `${BIN}:${process.env.PATH}`,
      HOME: this.folder,
      MLFLOW_DISABLE_TELEMETRY: 'true',
      DO_NOT_TRACK: 'true',
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: 'false',
    };
    const flags = ['--port', new URL(this.url).port, '--workers', '1', '--backend-store-uri', 'sqlite:///mlflow.db'];
    // In a group of its own, because the command starts the server as a child.
    const server = spawn(join(BIN, 'mlflow'), ['server', ...flags], {
      env,
      cwd: this.folder,
      detached: true,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    this.server = server;
    let errors = '';
    server.stderr.on('data', (text) => {
      errors = (errors + text).slice(-4000);
    });
    await until('MLflow', () => server.exitCode !== null || errors.includes('Uvicorn running'), START_MS);
    if (server.exitCode !== null) throw new Error(`MLflow did not start:\n${errors}`);
  }

  async close(): Promise<void> {
    const { server } = this;
    if (server?.pid && server.exitCode === null) {
      process.kill(-server.pid, 'SIGKILL');
      await once(server, 'exit');
    }
    rmSync(this.folder, { recursive: true, force: true });
  }

  async request<T>(path: string, body?: object): Promise<T> {
    const init = body && {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    };
    const reply = await fetch(`${this.url}/api/3.0/mlflow${path}`, init);
    if (!reply.ok) throw new Error(`${path}: ${reply.status} ${await reply.text()}`);
    return (await reply.json()) as T;
  }
}
