import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { createServer, type RequestListener, type Server } from 'node:http';
import type { Socket } from 'node:net';
import { codeOf, messageOf, Refusal } from '../../shared/errors.ts';
import { removeSocket } from '../../shared/socket-file.ts';
import { peerUid } from '../system/peer.ts';
import { createApp } from './app.ts';
import { attach } from './attach.ts';
import type { AllParts } from './parts.ts';
import type { Peer } from './rights.ts';
import { adminRoutes } from './routes/index.ts';

export interface AdminServer {
  /** Requests wait until this is called, so that none sees a half-recovered box. */
  open(): void;
  close(): void;
}

/** Any local user can connect to the port, and must not be able to use up the core's file descriptors. */
const TCP_CONNECTIONS = 1024;
/** The same for people.sock, for each user. */
const USER_CONNECTIONS = 128;
/** Users who are no person get an answer that says so, and share this many. */
const STRANGER_CONNECTIONS = 16;

/** Refuses a TCP caller that has no token. Loopback gets no exception, since tasks run on this machine too. */
const nobody: Peer = () => {
  throw new Refusal(
    'unauthorized',
    'On TCP, send "Authorization: Bearer" with your token, or the one from admin.token in BOX_HOME.',
  );
};

async function listenOnSocket(server: Server, path: string, mode: number): Promise<void> {
  removeSocket(path);
  await once(server.listen(path), 'listening');
  chmodSync(path, mode);
}

/** Notes the user at the other end of each connection, and closes one that is past that user's share. */
function shareByUser(server: Server, uids: WeakMap<object, number>, { journal }: AllParts): void {
  const counts = new Map<number | 'strangers', number>();
  server.prependListener('connection', (socket: Socket) => {
    const uid = peerUid(socket);
    uids.set(socket, uid);
    const user = uid === 0 || uid === process.getuid?.() || journal.state.people.byUid.has(uid) ? uid : 'strangers';
    const count = (counts.get(user) ?? 0) + 1;
    if (count > (user === 'strangers' ? STRANGER_CONNECTIONS : USER_CONNECTIONS)) return void socket.destroy();
    counts.set(user, count);
    socket.on('close', () => counts.set(user, (counts.get(user) as number) - 1));
  });
}

/** Listens on api.sock, on people.sock and, unless the port is 0, on TCP. */
export async function listenForAdmins(box: AllParts): Promise<AdminServer> {
  const { home, listen, port } = box.settings;
  const routes = adminRoutes(box);
  let open = (): void => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  const serve = (peer: Peer, withPortal = false): Server => {
    const app = createApp(box, routes, peer, withPortal);
    const listener: RequestListener = (request, response) => void opened.then(() => app(request, response));
    return (
      createServer({ requireHostHeader: false }, listener)
        // Node would invite every body. `readBody` invites only one that it will take.
        .on('checkContinue', listener)
        .on('upgrade', (request, socket, head) => {
          socket.on('error', () => {});
          void opened.then(() => attach(box, peer, request, socket, head));
        })
    );
  };

  if (port !== 0) {
    const tcp = serve(nobody, true);
    tcp.maxConnections = TCP_CONNECTIONS;
    await once(tcp.listen(port, listen), 'listening').catch((error) => {
      const cause = codeOf(error) === 'EADDRINUSE' ? 'another program uses it' : messageOf(error);
      throw new Error(
        `The core cannot listen on ${listen}:${port}: ${cause}. Set BOX_PORT to another port, or to 0 for none.`,
      );
    });
  }
  const uids = new WeakMap<object, number>();
  const forPeople = serve(({ socket }) => box.callers.ofUid(uids.get(socket) as number));
  shareByUser(forPeople, uids, box);
  await listenOnSocket(forPeople, home.peopleSocket, 0o666);
  await listenOnSocket(
    serve(() => box.callers.owner),
    home.apiSocket,
    0o600,
  );
  return {
    open,
    close() {
      for (const path of [home.apiSocket, home.peopleSocket]) removeSocket(path);
    },
  };
}
