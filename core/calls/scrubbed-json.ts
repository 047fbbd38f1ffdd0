import type { LiveTask } from '../state/live-task.ts';
import { rescrubLarge } from '../vault/large.ts';
import type { Vault } from '../vault/vault.ts';

/** JSON of any size on its way to the log. It was scrubbed once, and a secret may be added before it gets there. */
export class ScrubbedJson {
  private json: Buffer;
  private version: number;

  /** `version` is that of the secrets which scrubbed it. */
  constructor(json: Buffer, version: number) {
    this.json = json;
    this.version = version;
  }

  get bytes(): number {
    return this.json.length;
  }

  /** Calls `write` with the JSON in a turn of the event loop in which it holds none of the secrets. */
  async use<T>(task: LiveTask, vault: Vault, write: (json: Buffer) => T | Promise<T>): Promise<T> {
    while (this.version !== vault.version) {
      const { version } = vault;
      this.json = (await rescrubLarge(this.json, () => task.scrubber)).json;
      this.version = version;
    }
    return write(this.json);
  }
}
