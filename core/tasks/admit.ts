import { Refusal } from '../../shared/errors.ts';
import { parseHosts } from '../../shared/hosts.ts';
import { JsonWriter } from '../../shared/json/write.ts';
import { pick } from '../../shared/objects.ts';
import type { Launcher } from '../../shared/people.ts';
import { endsLikeSecret } from '../../shared/scrub/names.ts';
import type { Scrubber } from '../../shared/scrub/scrubber.ts';
import { EXACT_FIELDS, type ParsedSpec, type Spec } from '../../shared/spec.ts';
import type { Apps } from '../apps/apps.ts';

/** These take effect only around a worker that the core runs. */
const CONFINEMENT = [
  ...(['command', 'workspace', 'folder', 'hide', 'continues', 'mounts', 'hosts', 'upstreams'] as const),
  ...(['askHosts', 'publish', 'terminal', 'home', 'toolchains'] as const),
];

const COMMAND_TITLE_CHARS = 100;

function refuse(message: string): never {
  throw new Refusal('bad_request', message);
}

function checkWorker(spec: Spec): void {
  const { worker } = spec;
  if (worker === 'command' && !spec.command?.[0]) refuse('"command" must name a program when the worker is "command".');
  if (worker === 'fake' && spec.command) refuse('A "fake" worker runs the prompt, so it takes no "command".');
  if (worker !== 'external' && spec.uid !== undefined) refuse('"uid" is only for an "external" worker.');
  if (spec.workspace && spec.folder) refuse('Give "workspace" or "folder", not both.');
  if (spec.hide.length > 0 && !spec.workspace && !spec.folder) refuse('"hide" needs a "folder" or a "workspace".');
  const unenforced = worker === 'external' && CONFINEMENT.find((field) => [spec[field]].flat().some(Boolean));
  if (unenforced) refuse(`The box does not run an "external" worker, so it cannot give it "${unenforced}".`);
}

/** The first of the fields in which the scrubber finds something. */
function firstHiding(fields: object, scrubber: Scrubber): string | undefined {
  const writer = new JsonWriter(scrubber);
  return Object.entries(fields).find(([, value]) => scrubber.counting(() => writer.write(value)).masks > 0)?.[0];
}

export function checkNoVaultSecret(fields: object, { vaultOnly }: Scrubber): void {
  const field = firstHiding(fields, vaultOnly);
  if (field) refuse(`"${field}" holds a vault secret, and a spec is logged. Let a tool or an upstream use the secret.`);
}

/**
 * Refuses what the log could not hide: a vault secret in a field that the task needs whole, and all that `scrubber`
 * finds in a name by which the box looks something up in the log.
 */
export function checkNoSecrets(spec: Spec, launcher: Launcher | undefined, apps: Apps, scrubber: Scrubber): void {
  const names = {
    tools: spec.tools.filter((name) => !apps.tool(name)),
    workspace: spec.workspace,
    home: spec.home,
    hosts: launcher?.privateHosts,
  };
  checkNoVaultSecret({ ...names, ...pick(spec, EXACT_FIELDS) }, scrubber);
  const named = firstHiding(names, scrubber);
  if (named) {
    refuse(
      `"${named}" is logged as it stands, and holds a key, a former vault secret or a secret of the task's .env files. Use another name.`,
    );
  }
  const name = Object.keys({ ...spec.callerEnv, ...spec.env }).find(endsLikeSecret);
  if (name)
    refuse(`"env" is logged, and ${name} is named like a secret. Put it in the vault: boxlog vault set ${name}`);
}

/** Settles the worker, and checks the fields against each other. Throws a 400 that names what is wrong. */
export function completeSpec({ title, prompt, worker, ...rest }: ParsedSpec, apps: Apps): Spec {
  const spec: Spec = { title, prompt, worker: worker ?? (rest.command ? 'command' : 'external'), ...rest };
  checkWorker(spec);
  parseHosts(spec.hosts);
  const unknown = spec.upstreams.find((name) => !apps.upstream(name));
  if (unknown !== undefined)
    refuse(`There is no upstream "${unknown}". This box has: ${apps.upstreamNames().join(', ')}.`);
  return spec;
}

/** A long title that only repeats the command is made one short line, since the spec has all of it anyway. */
export function shortTitle({ title, command }: Spec, scrubber: Scrubber): string {
  // Only the ends are compared, since the program and its script may have been given their full paths.
  const isCommand = command?.join(' ').endsWith(title.slice(-COMMAND_TITLE_CHARS / 2));
  if (!isCommand || title.length <= COMMAND_TITLE_CHARS) return title;
  return scrubber.scrubAndCut(scrubber.scrub(title).replace(/\s+/g, ' '), COMMAND_TITLE_CHARS).toWellFormed();
}
