import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const CALL = 'call-';

/**
 * The calls that have no result yet, and the model's name. The agent's output has neither, and the hook is a new
 * process each time, so it leaves them in a folder for `boxlog agent` to read.
 */
export class Notes {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
    mkdirSync(folder, { recursive: true, mode: 0o700 });
  }

  /** Notes that a call is in the log and its result is not. */
  open(key: string): void {
    writeFileSync(this.fileOf(key), '');
  }

  /** Forgets a call, and returns whether it was open. */
  close(key: string): boolean {
    const wasOpen = existsSync(this.fileOf(key));
    rmSync(this.fileOf(key), { force: true });
    return wasOpen;
  }

  get openKeys(): string[] {
    const calls = readdirSync(this.folder).filter((name) => name.startsWith(CALL));
    return calls.map((name) => decodeURIComponent(name.slice(CALL.length)));
  }

  /** The model that the agent last named to the hook. */
  get model(): string | undefined {
    const file = join(this.folder, 'model');
    return existsSync(file) ? readFileSync(file, 'utf8') : undefined;
  }

  set model(name: string) {
    writeFileSync(join(this.folder, 'model'), name);
  }

  remove(): void {
    rmSync(this.folder, { recursive: true, force: true });
  }

  private fileOf(key: string): string {
    return join(this.folder, CALL + encodeURIComponent(key));
  }
}
