// An exporter speaks only TCP, and the broker of an external task listens only on its socket.
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { endpointVariables, OTEL_DEFAULTS, OTEL_PATH, TRACES_PATH } from '../../../../shared/otlp/variables.ts';

/** Passes traces from a loopback port to the broker, for as long as this process lives. Gives `env` pointed at it. */
export async function withOtelRelay(env: NodeJS.ProcessEnv, socketPath: string): Promise<NodeJS.ProcessEnv> {
  // The global is loaded at its first use. An import would make every run load Node's crypto.
  const path = OTEL_PATH + crypto.randomUUID();
  const server = createServer((sent, response) => {
    if (sent.url !== path + TRACES_PATH) return void response.writeHead(404).end();
    const onward = request({ socketPath, method: sent.method, path: TRACES_PATH, headers: sent.headers }, (answer) => {
      answer.on('error', () => response.destroy());
      answer.pipe(response.writeHead(answer.statusCode as number, answer.headers));
    });
    // While the broker is being replaced, the exporter is told to try again.
    onward.on('error', () => (response.headersSent ? response.destroy() : response.writeHead(503).end()));
    sent.on('error', () => onward.destroy()).pipe(onward);
  });
  server.unref().on('connection', (socket) => socket.unref());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  return { ...OTEL_DEFAULTS, ...env, ...endpointVariables(`http://127.0.0.1:${port}${path}`) };
}
