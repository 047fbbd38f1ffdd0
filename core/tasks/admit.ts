import { Refusal } from '../../shared/errors.ts';
import { EXACT_SPEC_FIELDS, UNSCRUBBED_SPEC_FIELDS } from '../../shared/fields.ts';
import { parseHosts } from '../../shared/hosts.ts';
import { JsonWriter } from '../../shared/json/write.ts';
import { endsLikeSecret } from '../../shared/scrub/names.ts';
import { Scrubber } from '../../shared/scrub/scrubber.ts';
import type { ParsedSpec, Spec } from '../../shared/spec.ts';
import type { Apps } from '../apps/apps.ts';

/** These take effect only around a worker that the core runs. */
const CONFINEMENT = [
  ...(['command', 'workspace', 'folder', 'hide', 'continues', 'mounts', 'hosts', 'upstreams'] as const),
  ...(['askHosts', 'publish', 'terminal', 'home', 'toolchains'] as const),
];

const COMMAND_TITLE_CHARS = 100;
const BY_FORM = new Scrubber({ values: [], credentials: [], leavesCommands: true });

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

const textsIn = (value: unknown): string[] =>
  typeof value === 'string' ? [value] : Object.values(value ?? {}).flatMap(textsIn);

/** The box works from a task's paths and hosts as they are logged, so it can hide nothing in those. */
function checkNoCredentials(spec: Spec, scrubber: Scrubber): void {
  for (const field of UNSCRUBBED_SPEC_FIELDS) {
    const texts = textsIn(spec[field]);
    if (texts.some((text) => scrubber.holdsRetired(text))) {
      refuse(
        `"${field}" holds a former vault secret, and is logged. If that is no secret, store it under a plain name: boxlog vault set READABLE`,
      );
    }
    if (texts.some((text) => BY_FORM.spans(text).length > 0)) {
      refuse(`"${field}" holds what looks like a key, and is logged as it stands. Use a name without the key.`);
    }
  }
}

/** These are logged and used as they stand, so a secret in one cannot be hidden, only refused. */
export function checkNoSecrets(spec: Spec, apps: Apps, scrubber: Scrubber): void {
  const writer = new JsonWriter(scrubber);
  const holdsSecret = (value: unknown): boolean => scrubber.counting(() => writer.write(value)).masks > 0;
  const unknownTools = spec.tools.filter((name) => !apps.tool(name));
  const field = holdsSecret(unknownTools) ? 'tools' : EXACT_SPEC_FIELDS.find((name) => holdsSecret(spec[name]));
  if (field) refuse(`"${field}" holds a vault secret, and a spec is logged. Let a tool or an upstream use the secret.`);
  checkNoCredentials(spec, scrubber);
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
