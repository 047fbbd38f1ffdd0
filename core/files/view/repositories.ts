import { Refusal } from '../../../shared/errors.ts';
import { isWithin } from '../../system/files.ts';
import { textAt } from '../content.ts';
import { type Access, findParts, NotTheOwners, type Parts, type Repository } from '../git/repository.ts';
import { GitMissing } from '../git/run.ts';
import { below, type Entry, inside, type RawPath, toRaw, toText } from '../tree.ts';
import type { Hidden } from './hidden.ts';
import { type Ignored, matcherOf, patternsIn, RULES_BYTES, type Scope } from './ignored.ts';
import type { LayerWriter } from './layer-writer.ts';
import { signatureOf, writeStandIn } from './stand-in.ts';

/** Each repository takes a mount in the task. */
const MAX_REPOSITORIES = 500;

export interface Viewing extends Access {
  /** The real path of the tree's top, and the base's path in the tree. */
  top: string;
  prefix: RawPath;
  views: string;
  /** A folder for scratch files. */
  parent: string;
  confined: boolean;
  writer: LayerWriter;
  hidden: Hidden;
  ignored: Ignored;
  /** Those of the folder's last view. */
  earlier: Repository[];
}

export const scopeOf = (views: string, { path, patterns, facts }: Repository): Scope => ({
  path,
  patterns,
  tracked: `${views}/${facts}.tracked`,
});

/** The repositories that a scan comes across. */
export class Repositories {
  readonly found: Repository[] = [];
  readonly warnings: string[] = [];
  /** The rules of the .gitignore files above the base. */
  outerPatterns: string[] = [];
  private readonly viewing: Viewing;

  constructor(viewing: Viewing) {
    this.viewing = viewing;
  }

  /**
   * What the task sees for the `.git` in this folder of the tree: a stand-in, which is `old` if nothing changed, or
   * nothing. Undefined if that `.git` is no repository.
   */
  show(path: RawPath, old: Entry | undefined): { entry?: Entry } | undefined {
    const { viewing } = this;
    try {
      const parts = findParts(toText(below(toRaw(viewing.top), path)), viewing);
      return parts && { entry: this.standIn(parts, path, old) };
    } catch (error) {
      if (error instanceof NotTheOwners) this.warnings.push(error.message);
      else if (error instanceof GitMissing)
        this.warnings.push('The task is not shown .git, since git is not installed.');
      else throw error;
      return {};
    }
  }

  private standIn(parts: Parts, path: RawPath, old: Entry | undefined): Entry {
    const { base, views, writer, parent, hidden, ignored, earlier, prefix } = this.viewing;
    if (this.found.length === MAX_REPOSITORIES) {
      throw new Refusal('too_large', `The folder holds more than ${MAX_REPOSITORIES} git repositories.`);
    }
    // A git directory that is not named .git is hidden, or the task's changes to its hooks and config would be kept.
    for (const folder of [parts.gitDir, parts.commonDir]) {
      const own = isWithin(folder, base) && toRaw(folder.slice(base.length + 1));
      if (own && !own.split('/').includes('.git')) hidden.add(own);
    }
    const showing = { ...this.viewing, parts, path };
    const signature = signatureOf(showing);
    const last = earlier.find((other) => other.path === path);
    const [entry, repository] =
      old && last?.signature === signature ? [old, last] : writeStandIn(showing, writer, parent, last);
    const shown = { ...repository, signature };
    this.found.push(shown);
    this.warnings.push(...shown.warnings);
    if (inside(prefix, path) === undefined) this.outerPatterns = this.patternsAbove();
    ignored.add(
      scopeOf(views, { ...shown, patterns: [...shown.patterns, ...(path === '' ? this.outerPatterns : [])] }),
    );
    return entry;
  }

  private patternsAbove(): string[] {
    const { top, prefix, owner } = this.viewing;
    const names = prefix.split('/');
    const patterns = names.flatMap((_, depth) => {
      const folder = names.slice(0, depth).join('/');
      return patternsIn(
        textAt({ root: top, path: below(folder, '.gitignore'), reader: owner }, RULES_BYTES) ?? '',
        folder,
      );
    });
    // A project in a home whose repository ignores all but its dot files is not itself all ignored.
    return matcherOf(patterns).ignores(`${toText(prefix)}/`) ? [] : patterns;
  }
}
