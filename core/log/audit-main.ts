// A process of its own that checks the log in full while the core serves. Arguments: the log's path and length.
import { realDisk } from '../system/disk.ts';
import { LogFile } from './log-file.ts';
import { verifyLog } from './verify.ts';

const [path, end] = process.argv.slice(2) as [string, string];
process.on('disconnect', () => process.exit(0));
const log = LogFile.open(realDisk, path, 'read');
const { damage, archiveProblems } = await verifyLog(log, Number(end));
const { unaccepted } = damage;
const found = unaccepted ? { ...unaccepted, message: log.explain(unaccepted) } : archiveProblems[0];
process.send?.({ damage: found }, () => process.exit(0));
