// At every start, Codex's interface fetches its maker's announcements, and no setting turns that off. The person would
// be asked about that host each time, and a no would close it to the commands that Codex runs as well.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';

const REQUEST = 'CONNECT raw.githubusercontent.com:443 ';
/** A later request is for something else. */
const START_MS = 30_000;

/** Stands between Codex and the task's proxy, and hangs up on that one request. Gives the variables that lead to it. */
export async function withoutNews(): Promise<Record<string, string>> {
  const proxy = URL.parse(process.env.HTTPS_PROXY ?? '');
  if (proxy?.hostname !== '127.0.0.1') return {};
  let until = performance.now() + START_MS;
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    client.unref().on('error', () => {});
    client.once('data', (first) => {
      if (performance.now() < until && first.toString('latin1').startsWith(REQUEST)) {
        until = 0;
        client.destroy();
        return;
      }
      const onward = connect({ host: proxy.hostname, port: Number(proxy.port), allowHalfOpen: true, noDelay: true });
      onward.unref().write(first);
      pipeline(client, onward, client, () => {});
    });
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { HTTPS_PROXY: url, https_proxy: url };
}
