import { json } from 'node:stream/consumers';
import type { Command } from 'commander';
import type { Approval, Task } from '../../../../shared/events.ts';
import { readSettings } from '../../../system/settings.ts';
import { Admin, queryOf } from '../../admin.ts';
import { findProjectFile, parseProject } from '../project/file.ts';
import { flagsOf, type Position, positionAfter } from './position.ts';

const MOST_TASKS = 30;
const CORE_WAIT_MS = 1000;
/** bash puts a word on the command line as it is, so one that a task or a file chose must be this plain. */
const PLAIN_WORD = /^[\w.:@/-]+$/;

type Candidate = [word: string, about?: string];

async function ask<T>({ given }: Position, path: string): Promise<T> {
  const admin = new Admin(readSettings(given).home);
  return (await json(await admin.stream(path, AbortSignal.timeout(CORE_WAIT_MS)))) as T;
}

async function taskIds(at: Position, start: string): Promise<Candidate[]> {
  const query = queryOf({ prefix: start || undefined, last: MOST_TASKS, brief: 'true' });
  const tasks = await ask<Task[]>(at, `/api/tasks${query}`);
  return [
    ...tasks.reverse().map(({ id, state, title }): Candidate => [id, `${state}: ${title}`]),
    ['last', 'the newest task'],
  ];
}

async function approvalIds(at: Position): Promise<Candidate[]> {
  return (await ask<Approval[]>(at, '/api/approvals?state=pending')).map(({ id }) => [id]);
}

async function profiles({ given }: Position): Promise<Candidate[]> {
  const file = findProjectFile(given.folder ?? process.cwd());
  return Object.keys((file && (await parseProject(file)).profiles) ?? {}).map((name) => [name]);
}

function candidatesAt(at: Position, start: string): Candidate[] | Promise<Candidate[]> {
  const { command, option, argument } = at;
  if (!option && start.startsWith('-'))
    return flagsOf(command).map(({ long = '', description }) => [long, description]);
  const wanted = option ?? argument;
  if (!wanted) {
    const commands = command.createHelp().visibleCommands(command);
    return commands.map((inner) => [inner.name(), inner.description()]);
  }
  if (wanted.argChoices) return wanted.argChoices.map((choice) => [choice]);
  if (wanted.name() === 'profile') return profiles(at);
  if (!['id', 'task', 'continue'].includes(wanted.name())) return [];
  return ['approve', 'deny'].includes(command.name()) ? approvalIds(at) : taskIds(at, start);
}

/** What the last of these words, which may be empty, could become. */
export async function complete(program: Command, words: string[]): Promise<Candidate[]> {
  const start = words.at(-1) === '=' ? '' : (words.at(-1) ?? '');
  const at = positionAfter(program, words.slice(0, -1));
  const candidates = at ? await candidatesAt(at, start) : [];
  return [...new Map(candidates.map(([word, about]) => [word, about]))].filter(
    ([word]) => word.startsWith(start) && PLAIN_WORD.test(word),
  );
}
