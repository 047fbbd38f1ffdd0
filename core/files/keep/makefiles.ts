// Reads from a folder's makefiles which files are made from which. A task may have written them, so make is never run,
// and a name that only make could work out stays unknown.
import * as fs from 'node:fs';
import { posix } from 'node:path';
import { MIB } from '../../../shared/limits.ts';
import { ifPossible } from '../../system/files.ts';
import { textAt } from '../content.ts';
import { isMakefileName } from '../outputs.ts';
import { inside, nameOf, parentOf, pathIn, type RawPath, toRaw } from '../tree.ts';

/** A keep reads so much of all build files together. */
const MOST_BYTES = MIB;
/** Variables that name each other could otherwise grow without end, and so could the paths that their words become. */
const MOST_EXPANDED = 4 * MIB;
const MOST_PATH_BYTES = 8 * MIB;
/** What a path takes in memory besides its folder's name. */
const WORD_BYTES = 32;
const MOST_DEPTH = 8;
/** Each is tried on every kept file. */
const MOST_PATTERNS = 100;

const BOM = /^\xef\xbb\xbf/;
const ASSIGNMENT = /^\s*(?:(?:export|override)\s+)*([\w.-]+)\s*([:?+!]{0,3})=(.*)$/s;
const VARIABLE = /\$[({]([\w.-]+)[)}]/g;
/** Such a call gives its own words, as far as those files are there. */
const PLAIN_WILDCARD = /\$\(wildcard ([^$()]*)\)/g;
const CONDITION = /^\s*(?:ifn?(?:eq|def)|else|endif)\b/;
const CALL = /\$[({][^(){}]*[)}]/g;
/** What is left of a call or an unknown variable, or a pattern of the shell's with more than one `*` in its last name. */
const UNKNOWN = /[$?[]|\*[^\s*/]*[*/]/;
/** As in a rule that stamps a version into a program. */
const NAMES_GIT = /^(?![ \t]*#).*?(?<![a-z])git(?!hub|lab|ignore)/im;

/**
 * Paths count from the top of the folder, or are absolute. A `%` in a target stands for the same text in the inputs, and
 * a `*` in an input for any text.
 */
export interface Rule {
  inputs: RawPath[];
  hasRecipe: boolean;
  hasUnknownInputs: boolean;
}

/** Follows a link to another file of the folder. */
function textOf(root: string, path: RawPath, mostBytes: number): string | undefined {
  const real = inside(toRaw(root), fs.realpathSync.native(pathIn(root, path), 'latin1'));
  return real === undefined ? undefined : textAt({ root, path: real }, mostBytes);
}

/** Where make runs when it reads this file. One such as `mk/rules.mk` is included by the nearest makefile above it. */
function folderFor(path: RawPath, tops: Set<RawPath>): RawPath {
  let folder = parentOf(path);
  while (folder !== '' && !tops.has(folder)) folder = parentOf(folder);
  return tops.has(folder) ? folder : parentOf(path);
}

export class Makefiles {
  /** Whether a build may depend on git's state. */
  namesGit = false;
  private readonly rules = new Map<RawPath, Rule[]>();
  private readonly patterns: { start: string; end: string; rule: Rule; only?: Set<RawPath> }[] = [];
  private expanded = 0;
  private pathBytes = 0;

  constructor(root: string, buildFiles: RawPath[]) {
    let left = MOST_BYTES;
    const tops = new Set(
      buildFiles.filter((path) => isMakefileName(nameOf(path)) && !path.endsWith('.mk')).map(parentOf),
    );
    for (const path of buildFiles) {
      const text = ifPossible(() => textOf(root, path, left));
      left -= text?.length ?? 0;
      this.namesGit ||= text === undefined || NAMES_GIT.test(text);
      if (text && isMakefileName(nameOf(path))) this.read(text, folderFor(path, tops));
    }
  }

  /** The rules that name the file, or whose pattern fits it. `stem` is what the pattern's `%` stands for. */
  rulesFor(path: RawPath): { rule: Rule; stem?: string }[] {
    const fitting = this.patterns.filter(
      ({ start, end, only }) =>
        path.startsWith(start) && path.slice(start.length + 1).endsWith(end) && only?.has(path) !== false,
    );
    return [
      ...(this.rules.get(path) ?? []).map((rule) => ({ rule })),
      ...fitting.map(({ start, end, rule }) => ({ rule, stem: path.slice(start.length, path.length - end.length) })),
    ];
  }

  private read(text: string, folder: RawPath): void {
    const variables = new Map<string, string>();
    const lines = text
      .replace(BOM, '')
      .replace(/\\\r?\n/g, ' ')
      .split(/\r?\n/);
    let last: Rule | undefined;
    for (const whole of lines) {
      const [line = ''] = whole.split('#', 1);
      if (line.trim() === '') continue;
      if (last && line.startsWith('\t')) {
        last.hasRecipe = true;
        continue;
      }
      const [, name, how, value = ''] = ASSIGNMENT.exec(line) ?? [];
      if (name === undefined) {
        last = this.addRule(this.expand(line, variables), folder) ?? (CONDITION.test(line) ? last : undefined);
        continue;
      }
      const old = variables.get(name);
      // A second value is most often that of another branch of a condition.
      const isKnown = how !== '!' && (old === undefined || how === '+');
      variables.set(name, isKnown ? (old ? `${old} ` : '') + value.trim() : '$');
      last = undefined;
    }
  }

  /** Puts `$` in the place of all that it cannot work out. */
  private expand(line: string, variables: Map<string, string>): string {
    const filled = (_: string, name: string) => {
      const value = variables.get(name) ?? '$';
      this.expanded += value.length;
      return this.expanded > MOST_EXPANDED ? '$' : value;
    };
    let text = line;
    for (let depth = 0; depth < MOST_DEPTH; depth++) text = text.replace(VARIABLE, filled);
    for (let depth = 0; depth < MOST_DEPTH; depth++) text = text.replace(PLAIN_WILDCARD, '$1').replace(CALL, '$$');
    return text;
  }

  private addRule(line: string, folder: RawPath): Rule | undefined {
    const [head = '', recipe] = line.split(';', 2);
    const words = head.split(/[ \t]+/, MOST_PATH_BYTES / WORD_BYTES).length;
    const pathBytes = this.pathBytes + words * (folder.length + WORD_BYTES);
    if (pathBytes >= MOST_PATH_BYTES) return undefined;
    const parts = head.split(/:+/, 4);
    if (parts.length < 2 || head.includes('=')) return undefined;
    this.pathBytes = pathBytes;
    // A rule with a second colon lists the files for which its pattern holds, and then that pattern.
    const [[targets = '', inputs = ''], listed = ''] = [parts.slice(-2), parts.at(-3)];
    const [timed = ''] = inputs.split('|', 1);
    const wordsOf = (list: string) => list.match(/(?:\\[ \t]|[^ \t])+/g) ?? [];
    const pathsOf = (list: string) =>
      wordsOf(list)
        .filter((word) => !UNKNOWN.test(word))
        .map((word) => posix.join(word.startsWith('/') ? '' : folder, word.replace(/\\(?=[ \t])/g, '')));
    const rule = {
      inputs: pathsOf(timed),
      hasRecipe: recipe !== undefined,
      hasUnknownInputs: UNKNOWN.test(timed),
    };
    const only = listed && !UNKNOWN.test(listed) && !listed.includes('*') ? new Set(pathsOf(listed)) : undefined;
    for (const target of new Set(pathsOf(targets))) {
      const [start = '', end] = target.split('%', 2);
      if (end !== undefined) {
        if (this.patterns.length < MOST_PATTERNS) this.patterns.push({ start, end, rule, only });
      } else if (!this.rules.get(target)?.push(rule)) this.rules.set(target, [rule]);
    }
    return rule;
  }
}
