import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { createServer, type RequestListener, type Server } from 'node:http';
import { codeOf, messageOf } from '../../shared/errors.ts';
import { removeSocket } from '../../shared/socket-file.ts';
import { createApp } from './app.ts';
import { attach } from './attach.ts';
import type { AllParts } from './parts.ts';
import { adminRoutes } from './routes/index.ts';

export interface AdminServer {
  /** Requests wait until this is called, so that none sees a half-recovered box. */
  open(): void;
  close(): void;
}

/** Any local user can connect to the port, and must not be able to use up the core's file descriptors. */
const TCP_CONNECTIONS = 1024;

/** Listens on api.sock and, unless the port is 0, on TCP. */
export async function listenForAdmins(box: AllParts): Promise<AdminServer> {
  const { home, listen, port } = box.settings;
  const routes = adminRoutes(box);
  let open = (): void => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  const serve = (app: RequestListener): Server => {
    const listener: RequestListener = (request, response) => void opened.then(() => app(request, response));
    // Node would invite every body. `readBody` invites only one that it will take.
    return createServer({ requireHostHeader: false }, listener).on('checkContinue', listener);
  };

  if (port !== 0) {
    const tcp = serve(createApp(box, routes, box.tokens));
    tcp.maxConnections = TCP_CONNECTIONS;
    await once(tcp.listen(port, listen), 'listening').catch((error) => {
      const cause = codeOf(error) === 'EADDRINUSE' ? 'another program uses it' : messageOf(error);
      throw new Error(
        `The core cannot listen on ${listen}:${port}: ${cause}. Set BOX_PORT to another port, or to 0 for none.`,
      );
    });
  }
  const local = serve(createApp(box, routes, undefined));
  local.on('upgrade', (request, socket, head) => {
    socket.on('error', () => {});
    void opened.then(() => attach(box, request, socket, head));
  });
  removeSocket(home.apiSocket);
  await once(local.listen(home.apiSocket), 'listening');
  chmodSync(home.apiSocket, 0o600);
  return { open, close: () => removeSocket(home.apiSocket) };
}
