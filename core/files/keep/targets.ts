// Which of a folder's files its makefiles make, and what has happened to their inputs and to what is made from them.
import * as fs from 'node:fs';
import { posix } from 'node:path';
import { ifPossible } from '../../system/files.ts';
import { below, type RawPath, toRaw } from '../tree.ts';
import type { Makefiles, Rule } from './makefiles.ts';
import type { Arrival } from './times.ts';

/** A keep must not take longer for a larger makefile. */
const MOST_STEPS = 200_000;
/** Comparing a name costs far less than looking at a file. */
const NAMES_PER_STEP = 50;

/** What the owner has done since a task `began`. */
interface OwnersWork {
  began: number;
  edits: RawPath[];
  /** Tells the inputs that a keep has brought, whose order among the task's files is right. */
  isPlaced(input: RawPath, stats: fs.Stats): boolean;
}

/** Follows links, as make does. */
function statOf(root: string, path: RawPath): fs.Stats | undefined {
  const whole = posix.isAbsolute(path) ? path : below(toRaw(root), path);
  return ifPossible(() => fs.statSync(Buffer.from(whole, 'latin1'), { throwIfNoEntry: false }));
}

export class Targets {
  private readonly root: string;
  private readonly makefiles: Makefiles;
  private readonly seen = new Map<RawPath, fs.Stats | undefined>();
  private steps = 0;

  constructor(root: string, makefiles: Makefiles) {
    this.root = root;
    this.makefiles = makefiles;
  }

  /** Whether make would make this file anew from others. */
  has(path: RawPath): boolean {
    return this.rulesOf(path).some(({ inputs, hasUnknownInputs }) => hasUnknownInputs || inputs.length > 0);
  }

  hasUnknownInputs(path: RawPath): boolean {
    return this.rulesOf(path).some((rule) => rule.hasUnknownInputs);
  }

  /** The time of the last change to an input that the arriving file lacks, or 0. */
  inputChangedAt({ path, time }: Arrival, { began, edits, isPlaced }: OwnersWork): number {
    const changedAt = (input: RawPath) => {
      const stats = this.stat(input);
      return stats && (stats.mtimeMs >= began || stats.mtimeMs > time) && !isPlaced(input, stats) ? stats.mtimeMs : 0;
    };
    return this.inputsOf(path, edits).reduce((most, input) => Math.max(most, changedAt(input)), 0);
  }

  /** A file's known inputs. Of all that a `*` may stand for, only those `among` these are given. */
  inputsOf(path: RawPath, among: RawPath[]): RawPath[] {
    return this.rulesOf(path).flatMap((rule) => rule.inputs.flatMap((input) => this.filesFor(input, among)));
  }

  /** For each file that leads to one of the `made` targets, the latest time among those. */
  usedBy(made: Map<RawPath, number>): Map<RawPath, number> {
    const used = new Map<RawPath, number>();
    for (const [target, time] of [...made].sort((one, other) => other[1] - one[1])) {
      const reached = [target];
      for (const path of reached) {
        for (const input of this.allRulesOf(path).flatMap(({ inputs }) => inputs)) {
          if (!used.has(input)) reached.push(input);
          used.set(input, used.get(input) ?? time);
        }
      }
    }
    return used;
  }

  private filesFor(input: RawPath, among: RawPath[]): RawPath[] {
    const [start = '', end] = input.split('*');
    if (end === undefined) return [input];
    this.steps += among.length / NAMES_PER_STEP;
    if (this.steps > MOST_STEPS) return [];
    const fits = (rest: string) => rest.endsWith(end) && !rest.includes('/');
    return among.filter((path) => path.startsWith(start) && fits(path.slice(start.length)));
  }

  private stat(path: RawPath): fs.Stats | undefined {
    if (!this.seen.has(path)) this.seen.set(path, statOf(this.root, path));
    return this.seen.get(path);
  }

  /** None unless one has a recipe. */
  private rulesOf(path: RawPath): Rule[] {
    const rules = this.allRulesOf(path);
    return rules.some(({ hasRecipe }) => hasRecipe) ? rules : [];
  }

  /** A pattern applies only if the files that it leads to are there. */
  private allRulesOf(path: RawPath): Rule[] {
    if (this.steps > MOST_STEPS) return [];
    return this.makefiles.rulesFor(path).flatMap(({ rule, stem }) => {
      this.steps += 1 + rule.inputs.length;
      if (stem === undefined) return rule;
      const stemmed = rule.inputs.filter((input) => input.includes('%'));
      const filled = (input: RawPath) => input.replace('%', () => stem);
      const applies = stemmed.length > 0 && stemmed.every((input) => this.stat(filled(input)));
      return applies ? { ...rule, inputs: rule.inputs.map(filled) } : [];
    });
  }
}
