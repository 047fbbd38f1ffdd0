import { basename, dirname, join } from 'node:path';

export const ARCHIVE_END = '.jsonl.gz';
export const OUTLINE_END = '.outline.gz';

/** Where the files that go with a log stand. An archive's `name` is `<first>-<last>`. */
export class Places {
  readonly log: string;
  readonly home: string;
  readonly archives: string;
  readonly outlines: string;
  /** What archiving writes before the files get their names. */
  readonly drafts: { archive: string; outline: string; log: string };

  /** A backup can have any name. Its folders then have that name too, so that several backups can share a folder. */
  constructor(log: string) {
    this.log = log;
    this.home = dirname(log);
    const prefix = basename(log) === 'log.jsonl' ? '' : `${basename(log)}.`;
    this.archives = join(this.home, `${prefix}archive`);
    this.outlines = join(this.home, `${prefix}outlines`);
    this.drafts = {
      archive: join(this.archives, '.draft'),
      outline: join(this.outlines, '.draft'),
      log: `${log}.next`,
    };
  }

  archive(name: string): string {
    return join(this.archives, name + ARCHIVE_END);
  }

  outline(name: string): string {
    return join(this.outlines, name + OUTLINE_END);
  }
}
