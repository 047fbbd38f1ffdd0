// Lets a trusted boxlog.json stand in for the flags that were not given.
import { dirname, join, resolve } from 'node:path';
import type { Command } from 'commander';
import { isObject } from '../../../../shared/objects.ts';
import { shellQuoted } from '../../../../shared/shell.ts';
import { isWithin } from '../../../system/files.ts';
import { warn } from '../output.ts';
import { findCaller } from '../toolchains/caller.ts';
import { placeInFolder } from '../toolchains/index.ts';
import { realOf } from '../toolchains/installation.ts';
import { findProjectFile, type ProjectFile, parseProject } from './file.ts';
import type { ProjectFields } from './schema.ts';
import { trustOf } from './trust.ts';

/** Each field has an entry, so the compiler asks for the option of a new one. */
const OPTIONS: Record<keyof ProjectFields, string | Record<string, string>> = {
  title: 'title',
  prompt: 'prompt',
  source: 'source',
  command: 'command',
  env: 'env',
  git: 'git',
  resume: 'resume',
  timeoutSeconds: 'timeout',
  tools: 'tool',
  budgetCents: 'budgetCents',
  modelBudgetCents: 'modelBudgetCents',
  modelTools: 'modelTool',
  record: { content: 'content', programs: 'programs' },
  otel: 'otel',
  quota: { stepBytes: 'stepLimit', totalBytes: 'quota' },
  limits: { diskBytes: 'disk', memoryBytes: 'memory', processes: 'processes' },
  workspace: 'workspace',
  folder: 'folder',
  hide: 'hide',
  mounts: 'mount',
  toolchains: 'toolchain',
  hosts: 'host',
  askHosts: 'askHosts',
  publish: 'publish',
  terminal: 'tty',
  home: 'taskHome',
  upstreams: 'upstream',
};

/** The file is trusted but the folder's links are not, and a task may have put one where the file names a path. */
function pathFrom(folder: string, given: string): string {
  const path = /^~(\/|$)/.test(given) ? join(findCaller().home, given.slice(1)) : resolve(folder, given);
  const real = realOf(path) ?? path;
  if (placeInFolder(path, folder) && !isWithin(real, folder))
    throw new Error(`boxlog.json names ${given}, which is a link out of its folder. Name ${real} if you mean that.`);
  return path;
}

function optionsOf(fields: ProjectFields, folder: string): Record<string, unknown> {
  const place = (path: string) => pathFrom(folder, path);
  const placed = {
    ...fields,
    folder: fields.folder && place(fields.folder),
    mounts: fields.mounts?.map(place),
    toolchains: fields.toolchains?.map(place),
  };
  const pairs = Object.entries(OPTIONS).flatMap(([field, option]): [string, unknown][] => {
    const value = placed[field as keyof ProjectFields];
    if (typeof option === 'string') return [[option, value]];
    return Object.entries(value ?? {}).map(([member, amount]) => [option[member] as string, amount]);
  });
  return Object.fromEntries(pairs.filter(([, value]) => value !== undefined));
}

async function chosenOptions(file: ProjectFile, profile: string | undefined): Promise<Record<string, unknown>> {
  const { profiles = {}, ...usual } = await parseProject(file);
  if (profile !== undefined && !Object.hasOwn(profiles, profile))
    throw new Error(`${file.path} has no profile ${profile}. It has: ${Object.keys(profiles).join(', ') || 'none'}.`);
  const chosen = profile === undefined ? {} : profiles[profile];
  const env = (usual.env || chosen?.env) && { ...usual.env, ...chosen?.env };
  return { ...optionsOf(usual, dirname(file.path)), ...optionsOf({ ...chosen, env }, dirname(file.path)) };
}

/** A repeatable flag adds to what the file says, so that a hint to add one takes nothing away. */
function combined(fromFile: unknown, fromFlags: unknown): unknown {
  if (Array.isArray(fromFile) && Array.isArray(fromFlags)) return [...new Set([...fromFile, ...fromFlags])];
  return isObject(fromFile) && isObject(fromFlags) ? { ...fromFile, ...fromFlags } : fromFlags;
}

/** A path as one word of a shell's command. */
const quoted = (path: string): string => (/^[\w.@+/-]+$/.test(path) ? path : shellQuoted(path));

/** Fills in the command's options from the boxlog.json in its `--folder`, or else in the current folder. */
export async function applyProjectFile(command: Command): Promise<void> {
  const { folder = process.cwd(), profile } = command.opts<{ folder?: string; profile?: string }>();
  // A follow-up has the earlier task's fields, in which the file and that task's flags are settled already.
  if (command.opts().continue !== undefined && profile === undefined) return;
  const file = findProjectFile(folder);
  if (!file && profile !== undefined) throw new Error(`--profile needs a boxlog.json, and ${folder} has none.`);
  if (!file) return;
  const trust = trustOf(file);
  if (trust !== 'trusted') {
    const reason = trust === 'changed' ? 'it has changed since you trusted it' : 'you have not trusted it';
    const where = folder === process.cwd() ? '' : ` ${quoted(folder)}`;
    const message = `${file.path} is ignored, because ${reason}. Read it, and then run: boxlog trust${where}`;
    if (profile !== undefined) throw new Error(message);
    return warn(message);
  }
  const isFlagged = (name: string) => command.getOptionValueSource(name) === 'cli';
  for (const [name, value] of Object.entries(await chosenOptions(file, profile))) {
    // A task has a folder or a workspace, so a flag for either replaces both.
    if (['folder', 'workspace'].includes(name) && ['folder', 'workspace', 'continue'].some(isFlagged)) continue;
    if (isFlagged(name)) command.setOptionValueWithSource(name, combined(value, command.getOptionValue(name)), 'cli');
    else command.setOptionValueWithSource(name, value, 'config');
  }
}
