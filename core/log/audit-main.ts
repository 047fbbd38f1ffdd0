// A process of its own that goes through the log beside the core. Arguments: the pass, the log's path and its length;
// and for sketches, their path and salt.
import { FIRST_PREV } from '../../shared/line.ts';
import { realDisk } from '../system/disk.ts';
import type { Pass } from './audit.ts';
import type { Damage } from './chain.ts';
import { hashLine, skimLine, tailOf } from './line.ts';
import { LogFile } from './log-file.ts';
import { extendSketches } from './search/sketches.ts';
import { verifyLog } from './verify.ts';

const [pass, path, length, sketchPath, salt] = process.argv.slice(2) as [Pass, string, string, string, string];
process.on('disconnect', () => process.exit(0));
const log = LogFile.open(realDisk, path, 'read');
const end = Number(length);

async function audit(): Promise<Damage | undefined> {
  const { damage, archiveProblems } = await verifyLog(log, end);
  const { unaccepted } = damage;
  return unaccepted ? { ...unaccepted, message: log.explain(unaccepted) } : archiveProblems[0];
}

/** Checks only that each `prev` is the hash of the line before. The boot's own ChainCheck checks all else. */
async function hashes(): Promise<boolean> {
  let hash = FIRST_PREV;
  for (const part of log.walk(0, end)) {
    if (!Array.isArray(part)) hash = part.label.end.hash;
    for (const bytes of Array.isArray(part) ? part : []) {
      if (tailOf(bytes) !== hash && (skimLine(0, bytes)?.prev ?? hash) !== hash) return false;
      hash = hashLine(bytes);
    }
    await new Promise(setImmediate);
  }
  return true;
}

const sketch = () => extendSketches(realDisk.open(sketchPath, 'create'), Number(salt), log, end);

process.send?.({ result: await { audit, hashes, sketch }[pass]() }, () => process.exit(0));
