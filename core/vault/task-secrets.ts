import { LRUCache } from 'lru-cache';
import { Refusal } from '../../shared/errors.ts';
import { sha256 } from '../../shared/hash.ts';
import { JsonWriter } from '../../shared/json/write.ts';
import { MIB } from '../../shared/limits.ts';
import { pick } from '../../shared/objects.ts';
import { CREDENTIAL_MASK, Scrubber } from '../../shared/scrub/scrubber.ts';
import { EXACT_FIELDS, type Spec } from '../../shared/spec.ts';
import type { Home } from '../system/paths.ts';
import type { EnvPlaces, EnvValues } from './env-files.ts';
import { inThread } from './in-thread.ts';
import { withoutSpecPasswords } from './spec-passwords.ts';
import type { Vault } from './vault.ts';
import { Withheld } from './withheld.ts';

interface Known {
  credentials: string[];
  /** The layers that were read last. */
  layers?: string[];
  scrubber?: Scrubber;
}

/** The cache only saves a read. A task counts as the characters of its credentials and a few more. */
const CACHE_CHARS = 2 * MIB;
const ENTRY_CHARS = 128;

/** What a task is run with. The log has these with credentials hidden. */
const forWorker = (spec: Spec) => pick(spec, ['prompt', 'git', ...EXACT_FIELDS]);
const hasMask = (logged: Spec): boolean => JSON.stringify(forWorker(logged)).includes(CREDENTIAL_MASK);

const inputName = (key: string): string => `input-${sha256(key).slice(0, 32)}`;

/** What each task's events hide besides the vault's secrets, and the real values that its worker and tools still need. */
export class TaskSecrets {
  private readonly vault: Vault;
  private readonly withheld: Withheld;
  private readonly none: Known = { credentials: [] };
  private readonly known = new LRUCache<string, Known>({
    maxSize: CACHE_CHARS,
    sizeCalculation: ({ credentials, layers = [] }) =>
      [...credentials, ...layers].reduce((sum, { length }) => sum + length, ENTRY_CHARS),
  });

  constructor(vault: Vault, home: Home) {
    this.vault = vault;
    this.withheld = new Withheld(home);
  }

  /** For the events of a task, live or ended, or with no task for the box's own. Ask anew in each turn of the event loop. */
  scrubber(task?: string): Scrubber {
    const known = task === undefined ? this.none : this.knownOf(task);
    const { scrubber: ofVault } = this.vault;
    if (known.scrubber?.secrets.values !== ofVault.secrets.values) {
      known.scrubber = new Scrubber({ ...ofVault.secrets, credentials: known.credentials }, ofVault);
    }
    return known.scrubber;
  }

  /**
   * For a new task, once its folder in the home exists and before its first event. Resolves to a sentence
   * for the log if some `.env` value may have been missed.
   */
  async admit(task: string, spec: Spec, places: EnvPlaces): Promise<string | undefined> {
    const missed = await this.learn(task, places, spec.continues ? this.knownOf(spec.continues).credentials : []);
    const given = new JsonWriter(this.vault.scrubber).write(forWorker(spec));
    const logged = new JsonWriter(this.scrubber(task)).write(
      forWorker(withoutSpecPasswords(spec, this.vault.scrubber)),
    );
    if (logged.includes(CREDENTIAL_MASK)) await this.withheld.save(task, 'spec', given);
    return missed;
  }

  /** Reads more for a task that was admitted before, and resolves as `admit` does. What was hidden stays so. */
  readMore(task: string, places: EnvPlaces): Promise<string | undefined> {
    const { credentials, layers } = this.knownOf(task);
    const read = new Set(layers);
    return this.learn(task, { ...places, layers: places.layers?.filter((layer) => !read.has(layer)) }, credentials);
  }

  /** The logged spec with its credentials put back, or undefined if they are lost. */
  restoredSpec(task: string, logged: Spec): Spec | undefined {
    if (!hasMask(logged)) return logged;
    const saved = this.withheld.read(task, 'spec');
    return saved && { ...logged, ...JSON.parse(saved.toString()) };
  }

  /** The same, but throws a 409 if they are lost, since a worker must not get masks. */
  realSpec(task: string, logged: Spec): Spec {
    const spec = this.restoredSpec(task, logged);
    if (spec) return spec;
    throw new Refusal(
      'conflict',
      `The spec of ${task} held a credential, which the log hides and the box no longer has. Its files were pruned or are lost.`,
    );
  }

  /** Sets aside a call's real input, so that an idempotent tool can run again after a crash. */
  saveInput(task: string, key: string, input: string | Buffer): Promise<void> {
    return this.withheld.save(task, inputName(key), input);
  }

  savedInput(task: string, key: string): Buffer | undefined {
    return this.withheld.read(task, inputName(key));
  }

  dropInput(task: string, key: string): Promise<void> {
    return this.withheld.remove(task, inputName(key));
  }

  private knownOf(task: string): Known {
    let known = this.known.get(task);
    if (!known) {
      const saved = this.withheld.read(task, 'env');
      known = saved ? { credentials: JSON.parse(saved.toString()) } : this.none;
      this.known.set(task, known);
    }
    return known;
  }

  private async learn(task: string, places: EnvPlaces, known: string[]): Promise<string | undefined> {
    const { base, layers = [] } = places;
    const { credentials, missed }: EnvValues =
      base === undefined && layers.length === 0
        ? { credentials: known }
        : await inThread('readEnvValues', places, known);
    const before = this.knownOf(task);
    const isMore = credentials.length > before.credentials.length;
    if (isMore) await this.withheld.save(task, 'env', JSON.stringify(credentials));
    if (isMore || layers.length > 0) this.known.set(task, { credentials, layers });
    return missed && `Some values in this task's .env files may not be hidden: ${missed}. Add those to the vault.`;
  }
}
