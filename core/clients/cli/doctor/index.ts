import type { Command } from 'commander';
import { adminOf, settingsOf } from '../options.ts';
import { checkAgents } from './agents.ts';
import { checkBox, nearestTo } from './box.ts';
import { checkCore, contact } from './core.ts';
import { type Finding, skipped } from './finding.ts';
import { checkMachine, git } from './machine.ts';
import { checkByTrial } from './trials.ts';

async function checkConfinement(home: string, isolated: boolean): Promise<Finding[]> {
  if (!isolated) return [{ check: 'confinement', ...skipped('Isolation is off.') }];
  const tried =
    process.getuid?.() === 0
      ? await checkByTrial(nearestTo(home))
      : [{ check: 'confinement', ...skipped('To try namespaces, mounts and seccomp, run: sudo boxlog doctor') }];
  return [...(await checkMachine()), ...tried];
}

/** Starts no core, and writes nothing to the box. Of a box at BOX_URL, it has only what the core says. */
export async function examine(command: Command): Promise<Finding[]> {
  const [settings, admin] = [settingsOf(command), adminOf(command)];
  const answer = await contact(admin);
  const isolated = answer.status?.isolated ?? settings.isolated;
  return [
    ...(admin.url ? [] : [...(await checkConfinement(settings.home.root, isolated)), git()]),
    ...(await checkCore(admin, answer, settings.isolated)),
    ...(await checkBox(command, answer.status, isolated)),
    ...(await checkAgents(admin, settings.vaultFile)),
  ];
}
