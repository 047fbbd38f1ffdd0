// The running core, who the caller is to it, and the service.
import type { Status } from '../../../../shared/admin.ts';
import { messageOf, Refusal } from '../../../../shared/errors.ts';
import type { Me } from '../../../../shared/people.ts';
import { hasSystemd } from '../../../system/systemd.ts';
import { type Admin, NoCore } from '../../admin.ts';
import { serviceFor } from '../../service.ts';
import { attempt, type Finding, failed, type Outcome, ok, skipped, warning } from './finding.ts';

/** What a core says, if one answers this caller. */
export interface Contact {
  status?: Status;
  me?: Me;
  error?: unknown;
}

export async function contact(admin: Admin): Promise<Contact> {
  try {
    return { me: await admin.get<Me>('/api/me'), status: await admin.get<Status>('/api/status') };
  } catch (error) {
    return { error };
  }
}

function access({ url }: Admin, { me, error }: Contact, isolated: boolean): Outcome {
  if (me) return ok(`You are ${me.name}: ${me.roles.join(', ')}.`);
  const addPerson = 'ask an admin for: boxlog people add NAME --role launcher';
  if (url) {
    if (!(error instanceof Refusal)) return skipped('No core answers.');
    return failed(error.message, `Set BOX_TOKEN to a token of yours, or ${addPerson}`);
  }
  const fix = `Use sudo, or ${addPerson} --uid ${process.getuid?.()}`;
  if (error instanceof Refusal) return failed(error.message, fix);
  if (process.getuid?.() === 0) return ok('You are root.');
  return isolated
    ? failed('You are not root, and no core knows you.', fix)
    : ok('Without isolation, any user will do.');
}

function core({ url }: Admin, { status, error }: Contact, isolated: boolean): Outcome {
  if (error instanceof Refusal) return ok('A core is running.');
  if (!status && url) return failed(messageOf(error), 'Correct BOX_URL, or start the core on that machine.');
  if (!status) return skipped(error instanceof NoCore ? 'No core is running.' : messageOf(error));
  if (status.paused) return warning('The kill switch is on, so every task stands still.', 'Run: boxlog resume');
  if (status.draining) return warning('The core is stopping, and takes no new task.', 'Start it again once it has.');
  if (isolated && !status.isolated) {
    return warning(
      'The core has no isolation: tasks can read the log and the vault.',
      'Stop it, and start one as root.',
    );
  }
  const stuck = status.readers.find((reader) => reader.error);
  if (stuck) return warning(`The log reader ${stuck.name} is failing.`, 'For its error, run: boxlog apps');
  return ok(`A core is running, as process ${status.pid}.`);
}

function service({ home }: Admin, { error }: Contact): Outcome {
  if (!hasSystemd()) return skipped('This machine does not run systemd.');
  const found = serviceFor(home);
  if (!found) return ok('None is installed for this home, so boxlog run starts a core when it needs one.');
  if (!found.isActive && error instanceof NoCore) return failed('The service is not running.', `Run: ${found.start}`);
  if (!found.isActive) {
    return warning(
      'The service is not running, and cannot while another core is.',
      `Run: sudo boxlog stop && ${found.start}`,
    );
  }
  if (!found.startsAtBoot) return warning('The service does not start at boot.', 'Run: sudo systemctl enable boxlog');
  return ok('The service is running, and starts at boot.');
}

export async function checkCore(admin: Admin, answer: Contact, isolated: boolean): Promise<Finding[]> {
  const findings = [
    { check: 'access', ...access(admin, answer, isolated) },
    { check: 'core', ...core(admin, answer, isolated) },
  ];
  if (admin.url) return findings;
  const miss = (cause: string) => failed(cause, 'See whether systemd answers: systemctl status');
  return [...findings, await attempt('service', () => service(admin, answer), miss)];
}
