// A process of its own that goes through the log while the core serves. Arguments: the log's path and length, to check
// it in full; and with them the sketches' path and salt, to bring those up to date instead.
import { realDisk } from '../system/disk.ts';
import type { Damage } from './chain.ts';
import { LogFile } from './log-file.ts';
import { extendSketches } from './search/sketches.ts';
import { verifyLog } from './verify.ts';

const [path, end, sketchPath, salt] = process.argv.slice(2) as [string, string, string?, string?];
process.on('disconnect', () => process.exit(0));
const log = LogFile.open(realDisk, path, 'read');

async function audit(): Promise<Damage | undefined> {
  const { damage, archiveProblems } = await verifyLog(log, Number(end));
  const { unaccepted } = damage;
  return unaccepted ? { ...unaccepted, message: log.explain(unaccepted) } : archiveProblems[0];
}

if (sketchPath) await extendSketches(realDisk.open(sketchPath, 'create'), Number(salt), log, Number(end));
process.send?.({ damage: sketchPath ? undefined : await audit() }, () => process.exit(0));
