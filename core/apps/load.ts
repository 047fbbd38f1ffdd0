import { statSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import * as z from 'zod/mini';
import { messageOf } from '../../shared/errors.ts';
import { CORE_TRACKS } from '../../shared/events.ts';
import { MODEL_SERVICES } from '../../shared/upstream.ts';
import { validate } from '../../shared/validate.ts';
import { VAULT_NAME } from '../vault/parse.ts';
import type { App, Tool } from './types.ts';

export interface LoadedTool {
  /** The name of its app. */
  app: string;
  definition: Tool;
  /** As `GET /tools` shows it. */
  listing: { name: string; description: string; input: Record<string, unknown> };
  /** Throws an error that says where the input departs from the schema. */
  checkInput(input: unknown): void;
}

export interface LoadedApp {
  app: App;
  tools: LoadedTool[];
}

export const BUILT_IN: Record<string, () => Promise<{ default: App }>> = {
  example: () => import('./example.ts'),
  elastic: () => import('./elastic/index.ts'),
  jira: () => import('./jira/index.ts'),
  notify: () => import('./notify/index.ts'),
  otlp: () => import('./otlp/index.ts'),
  spacetime: () => import('./spacetime/index.ts'),
  witness: () => import('./witness/index.ts'),
};

const name = z.string().check(z.regex(/^\w[\w.-]{0,99}$/, 'must be up to 100 letters, digits, _ . and -'));
const method = z.custom((value) => typeof value === 'function', 'must be a function');
const names = z.optional(z.array(z.string()));

const appSchema = z.object({
  name: name.check(z.refine((text) => !CORE_TRACKS.includes(text), "is one of the core's own tracks")),
  secrets: names,
  settings: names,
  tools: z.optional(
    z.array(
      z.object({
        name,
        description: z.string(),
        input: z.optional(z.record(z.string(), z.unknown())),
        secrets: names,
        settings: names,
        idempotent: z.optional(z.boolean()),
        cost: z.optional(method),
        approval: z.optional(method),
        run: method,
      }),
    ),
  ),
  logReaders: z.optional(
    z.array(
      z
        .object({
          name,
          fields: names,
          read: z.optional(method),
          readBatch: z.optional(method),
          poll: z.optional(method),
        })
        .check(
          z.refine(
            ({ read, readBatch, poll }) => !(read || readBatch) !== !poll,
            'must have read or readBatch, or else poll',
          ),
        ),
    ),
  ),
  upstreams: z.optional(
    z.array(
      z.object({
        name,
        url: z.string().check(z.refine((url) => /^https?:/.test(url) && URL.canParse(url), 'must be an HTTP URL')),
        header: name,
        secret: z.string().check(z.regex(VAULT_NAME, 'must be a name in the vault')),
        prefix: z.optional(z.string()),
        urlEnv: name,
        meter: z.optional(z.enum(MODEL_SERVICES)),
      }),
    ),
  ),
});

async function loadTool(app: string, definition: Tool): Promise<LoadedTool> {
  const { name, description, input } = definition;
  const listing = { name, description, input: input ?? { type: 'object' } };
  if (!input) return { app, definition, listing, checkInput() {} };
  // Loaded only now, since it takes longer than the rest of the boot.
  const { compileSchema } = await import('./input-schema.ts');
  try {
    return { app, definition, listing, checkInput: compileSchema(input) };
  } catch (error) {
    throw new Error(`the input of ${name} is not a valid JSON Schema: ${messageOf(error)}`);
  }
}

function importApp(source: string): Promise<{ default: App }> {
  if (Object.hasOwn(BUILT_IN, source)) return (BUILT_IN[source] as (typeof BUILT_IN)[string])();
  if (!source.startsWith('/')) throw new Error(`it is neither a path nor one of ${Object.keys(BUILT_IN).join(', ')}`);
  // Whoever can write it can run code as the core.
  if (statSync(source).mode & 0o022) throw new Error(`other users can write it. Run: chmod go-w ${source}`);
  return import(pathToFileURL(source).href);
}

/** `source` is a built-in app's name or an absolute path. Rejects with an error that names it. */
export async function loadApp(source: string): Promise<LoadedApp> {
  try {
    const app = (await importApp(source)).default;
    validate(appSchema, app, 'Its default export');
    return { app, tools: await Promise.all((app.tools ?? []).map((tool) => loadTool(app.name, tool))) };
  } catch (error) {
    throw new Error(`The app ${source} failed to load: ${messageOf(error)}`);
  }
}
