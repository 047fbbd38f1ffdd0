import { closeSync, fstatSync, openSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../../../shared/errors.ts';
import { proxyVariablesOf } from '../../../shared/outbound.ts';
import type { Settings } from '../../system/settings.ts';
import { Admin, NoCore } from '../admin.ts';
import { serviceFor, serviceIsDown } from '../service.ts';
import { spawnCore } from '../spawn-core.ts';
import { warn } from './output.ts';
import { findCaller } from './toolchains/caller.ts';

/** How long to wait for a core that someone else started at the same moment. */
const RIVAL_WAIT_MS = 120_000;
const SERVICE_POLL_MS = 250;

/** False if no service is installed for the home. A core of ours would keep its own from starting, so it is waited for. */
async function waitForService(admin: Admin): Promise<boolean> {
  for (const end = Date.now() + RIVAL_WAIT_MS; ; await sleep(SERVICE_POLL_MS)) {
    const service = serviceFor(admin.home);
    if (!service) return false;
    if (await admin.isUp()) return true;
    if (!service.isActive || Date.now() > end) throw serviceIsDown(admin.home, service);
  }
}

/** The admin API, having first started a core in the background if the home has no core and no service. */
export async function connectOrStart(settings: Settings): Promise<Admin> {
  const { home } = settings;
  const admin = new Admin(home);
  if (await admin.isUp()) return admin;
  if (admin.url) throw new NoCore(home, admin.url);
  if (await waitForService(admin)) return admin;
  const { checkCanServe, makeHome } = await import('../../boot/home.ts');
  checkCanServe(settings);
  makeHome(home);
  let output: number;
  try {
    output = openSync(home.coreOutput, 'a', 0o600);
  } catch (error) {
    throw codeOf(error) === 'EACCES' ? home.outOfReach() : error;
  }
  const before = fstatSync(output).size;
  // sudo drops the variables that name the machine's proxy.
  const env = { ...proxyVariablesOf(findCaller().env), ...process.env };
  const { child, ready } = spawnCore(settings, [], output, env);
  closeSync(output);
  if (await ready) {
    child.disconnect();
    child.unref();
    warn(`Started a core in the background on ${home.root}. Stop it with: boxlog stop`);
    return admin;
  }
  const said = readFileSync(home.coreOutput).subarray(before).toString().trim();
  for (const end = Date.now() + RIVAL_WAIT_MS; said.includes('Another core') && Date.now() < end; await sleep(50)) {
    if (await admin.isUp()) return admin;
  }
  throw new Error(`The core could not start. ${said.replace(/^boxlog: /gm, '')}`);
}
