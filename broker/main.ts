// One task's broker. It starts before its task exists, as a spare, and stays root only until it is assigned one.

import { once } from 'node:events';
import { chownSync } from 'node:fs';
import type { Server } from 'node:http';
import { messageOf } from '../shared/errors.ts';
import { type Assignment, LINK_FD } from '../shared/link/messages.ts';
import { removeSocket } from '../shared/socket-file.ts';
import { CoreLink } from './core-link.ts';
import { Decoy } from './decoy.ts';
import { dropRoot, prepareToDropRoot } from './drop-root.ts';
import { serveNetwork } from './network.ts';
import { openExtraAuthorities } from './proxy/authorities.ts';
import { rehearse } from './rehearse.ts';
import { WorkerServer } from './server.ts';

/** Answers that arrived with the end of the link get this long to reach the worker. */
const LINGER_MS = 10;
/** A broker that has no task by now is a spare, with time to prepare. */
const SPARE_AFTER_MS = 20;

openExtraAuthorities(process.env.EXTRA_AUTHORITIES);

const core = new CoreLink(LINK_FD, serve, () => setTimeout(() => process.exit(0), LINGER_MS));

const rehearsal = setTimeout(() => {
  rehearse(core);
  try {
    prepareToDropRoot();
  } catch {
    // If it is ever asked to drop root, it meets the same error and reports it.
  }
}, SPARE_AFTER_MS);

/** Resolves before the first connection is accepted, so no byte of the worker's is read as root. */
async function listen(server: Server, { socket, socketUid, brokerUid }: Assignment): Promise<void> {
  removeSocket(socket);
  process.umask(0o177);
  await once(server.listen(socket), 'listening');
  if (socketUid !== undefined) chownSync(socket, socketUid, -1);
  if (brokerUid !== undefined) dropRoot(brokerUid);
}

async function serve(assignment: Assignment): Promise<void> {
  clearTimeout(rehearsal);
  const { decoyKey } = assignment;
  const tripped = async (where: string) => void (await core.ask({ op: 'tripped', where }));
  const decoy = decoyKey === undefined ? undefined : new Decoy(decoyKey, tripped);
  const server = new WorkerServer(assignment, core, decoy);
  try {
    await listen(server.http, assignment);
  } catch (error) {
    core.tell({ op: 'failed', error: messageOf(error) });
    process.exit(1);
  }
  serveNetwork(server);
  core.tell({ op: 'listening' });
}

process.on('uncaughtException', (error) => {
  // Node's own report would print the bundle's one long line, and whatever the error holds.
  process.stderr.write(`boxlog broker: ${core.scrubber.scrub(error.stack ?? String(error))}\n`);
  process.exit(1);
});
