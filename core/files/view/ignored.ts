// Which paths git would ignore, worked out without git.
import * as fs from 'node:fs';
import ignore, { type Ignore } from 'ignore';
import { MIB } from '../../../shared/limits.ts';
import { inside, parentOf, type RawPath, toText } from '../tree.ts';

/** A larger file of rules is passed over. */
export const RULES_BYTES = MIB;

/** What a repository adds to the .gitignore files in the folder. */
export interface Scope {
  /** Its top, in the tree. */
  path: RawPath;
  /** From its `info/exclude` and from the .gitignore files above the folder. */
  patterns: string[];
  /** A file with its tracked paths, sorted, each ended by a zero byte. */
  tracked: string;
}

interface Rules {
  matcher: Ignore;
  scope?: Scope;
}

export const matcherOf = (patterns: (string | Ignore)[]): Ignore =>
  ignore({ ignorecase: false, allowRelativePaths: true }).add(patterns);

/** The rules of a .gitignore in `folder`, rewritten to stand at the top. */
export function patternsIn(text: string, folder: RawPath): string[] {
  const lines = toText(text)
    .replace(/^\uFEFF/, '')
    .split(/\r?\n/)
    .filter((line) => line.trim() && !line.startsWith('#'));
  if (folder === '') return lines;
  const start = toText(folder).replace(/[\\*?[\]]/g, '\\$&');
  return lines.map((line) => {
    const [not, pattern] = line.startsWith('!') ? ['!', line.slice(1)] : ['', line];
    const isAnchored = pattern.trimEnd().slice(0, -1).includes('/');
    return `${not}/${start}/${isAnchored ? pattern.replace(/^\//, '') : `**/${pattern}`}`;
  });
}

/** Whether a sorted list of zero-ended paths has one that begins so. */
function hasStart(list: Buffer, start: string): boolean {
  for (let [low, high] = [0, list.length]; low < high; ) {
    const middle = (low + high) >> 1;
    const from = middle === 0 ? 0 : list.lastIndexOf(0, middle - 1) + 1;
    const end = list.indexOf(0, from) + 1;
    const path = list.toString('latin1', from, end);
    if (path.startsWith(start)) return true;
    if (path < start) low = end;
    else high = from;
  }
  return false;
}

export class Ignored {
  private readonly rulesIn: (folder: RawPath) => string | undefined;
  private readonly scopes = new Map<RawPath, Scope>();
  private readonly rules = new Map<RawPath, Rules>();
  private readonly tracked = new Map<Scope, Buffer>();

  /** `rulesIn` gives the text of a folder's .gitignore. */
  constructor(rulesIn: (folder: RawPath) => string | undefined, scopes: Scope[] = []) {
    this.rulesIn = rulesIn;
    for (const scope of scopes) this.add(scope);
  }

  /** Must be called before any question about a path in that repository. */
  add(scope: Scope): void {
    this.scopes.set(scope.path, scope);
  }

  /** A folder counts as ignored only if nothing in it is tracked. */
  has(path: RawPath, isFolder: boolean): boolean {
    const { matcher, scope } = this.rulesOf(parentOf(path));
    const own = inside(scope?.path ?? '', path) ?? path;
    if (!matcher.ignores(toText(own) + (isFolder ? '/' : ''))) return false;
    if (!scope) return true;
    const list = this.tracked.get(scope) ?? fs.readFileSync(scope.tracked);
    this.tracked.set(scope, list);
    return !hasStart(list, `${own}\0`) && !(isFolder && hasStart(list, `${own}/`));
  }

  private rulesOf(folder: RawPath): Rules {
    let rules = this.rules.get(folder);
    if (rules) return rules;
    const scope = this.scopes.get(folder);
    rules =
      scope || folder === '' ? { matcher: matcherOf(scope?.patterns ?? []), scope } : this.rulesOf(parentOf(folder));
    const text = this.rulesIn(folder);
    if (text) {
      const patterns = patternsIn(text, inside(rules.scope?.path ?? '', folder) ?? folder);
      rules = { ...rules, matcher: matcherOf([rules.matcher, ...patterns]) };
    }
    this.rules.set(folder, rules);
    return rules;
  }
}
