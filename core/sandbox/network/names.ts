// The files that send a confined task's lookups of names to its broker.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { isThisMachine } from '../../../shared/addresses.ts';
import { DirectPlan, RESOLVER } from '../../../shared/direct.ts';
import { ifPresent } from '../../system/files.ts';
import { INSIDE } from '../inside.ts';
import { attach, READ_ONLY, type Trees } from '../mounts.ts';
import type { NetworkSpec } from './types.ts';

/**
 * Takes the names that the broker answers out of /etc/hosts. A name in that file is never asked of the broker, and its
 * real address leads nowhere in the task.
 */
function withoutListed(hosts: string, plan: DirectPlan): string {
  const lines = hosts.split('\n').flatMap((line) => {
    const [address = '', ...names] = line.replace(/#.*/, '').trim().split(/\s+/);
    // A name for loopback stays the task's own unless it is listed.
    const isBrokers = (name: string) => plan.answers(name) && (plan.lists(name) || !isThisMachine(address));
    const kept = names.filter((name) => !isBrokers(name.toLowerCase().replace(/\.$/, '')));
    return kept.length > 0 ? `${address} ${kept.join(' ')}\n` : [];
  });
  return lines.join('');
}

function replace(trees: Trees, name: string, edit: (text: string) => string): void {
  const path = join('/etc', name);
  const real = ifPresent(() => fs.realpathSync(path));
  // Under systemd the file is a link into /run, which a task does not have. With no file, the default is right.
  if (real === undefined) return;
  const file = join(INSIDE.root, name);
  fs.writeFileSync(file, edit(fs.readFileSync(real, 'utf8')));
  fs.chmodSync(file, 0o644);
  attach(trees.copy(file, READ_ONLY), real);
}

/** In the task's root. */
export function placeNameFiles(trees: Trees, spec: NetworkSpec): void {
  const plan = new DirectPlan(spec);
  if (!plan.isNeeded) return;
  replace(trees, 'hosts', (text) => withoutListed(text, plan));
  replace(trees, 'resolv.conf', () => `nameserver ${RESOLVER.name}\n`);
}
