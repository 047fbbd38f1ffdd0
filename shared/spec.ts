import * as z from 'zod/mini';
import { MAX_PORT } from './hosts.ts';
import {
  BUDGET_CENTS,
  LARGE_BODY_BYTES,
  MODEL_BUDGET_CENTS,
  STEP_BYTES,
  TASK_DISK_BYTES,
  TASK_MEMORY_BYTES,
  TASK_PROCESSES,
  TOOLCHAIN_PATHS,
  TOTAL_BYTES,
} from './limits.ts';
import { numeric } from './requests.ts';

export const WORKERS = ['command', 'fake', 'external'] as const;

/** The kernel ends an argument, a variable or a path at the first zero byte. */
const word = z.string().check(z.regex(/^[^\0]*$/, 'must not hold a zero byte'));
const absolutePath = word.check(z.regex(/^\//, 'must be an absolute path'));
const count = numeric(z.int().check(z.minimum(1)));
const list = <T extends z.ZodMiniType>(item: T) => z._default(z.array(item), () => []);
const variables = () => z._default(z.record(z.string().check(z.regex(/^[^=\0]+$/)), word), () => ({}));
const folderName = (what: string) =>
  z.string().check(z.regex(/^\w[\w.-]{0,99}$/, `must be ${what} (letters, digits, _ . -)`));

const PUBLISHED_PORTS = 64;

/** Reads `PORT[:INSIDE]`: a port on the machine's loopback, and the task's own port that it leads to. */
export function parsePublish(text: string): { port: number; inside: number } {
  const [port = 0, inside = port] = text.split(':').map(Number);
  return { port, inside };
}

const isPublish = (text: string): boolean =>
  /^[1-9]\d*(:[1-9]\d*)?$/.test(text) && Object.values(parsePublish(text)).every((port) => port <= MAX_PORT);

const publish = z.pipe(
  z.pipe(z.union([z.string(), numeric(z.int())], 'must be PORT or PORT:INSIDE'), z.transform(String)),
  z.string().check(z.refine(isPublish, `must be PORT or PORT:INSIDE, each from 1 to ${MAX_PORT}`)),
);

export const specSchema = z.strictObject({
  title: z.string().check(z.minLength(1)),
  prompt: z._default(z.string(), ''),
  worker: z.optional(z.enum(WORKERS)),
  command: z.optional(z.array(word).check(z.minLength(1))),
  env: variables(),
  callerEnv: variables(),
  uid: z.optional(numeric(z.int().check(z.minimum(0), z.maximum(2 ** 32 - 2)))),
  resume: z._default(z.boolean(), true),
  timeoutSeconds: z.optional(numeric(z.number().check(z.positive()))),
  tools: list(z.string()),
  budgetCents: z._default(numeric(z.number().check(z.minimum(0))), BUDGET_CENTS),
  modelBudgetCents: z._default(numeric(z.number().check(z.minimum(0))), MODEL_BUDGET_CENTS),
  modelTools: list(z.string()),
  record: z.prefault(
    z.strictObject({ content: z._default(z.boolean(), true), programs: z._default(z.boolean(), true) }),
    {},
  ),
  otel: z._default(z.boolean(), false),
  quota: z.prefault(
    z.strictObject({
      stepBytes: z._default(numeric(z.int().check(z.minimum(1), z.maximum(LARGE_BODY_BYTES))), STEP_BYTES),
      totalBytes: z._default(count, TOTAL_BYTES),
    }),
    {},
  ),
  source: z._default(z.string(), 'api'),
  workspace: z.optional(folderName('the name of a folder in workspaces/')),
  folder: z.optional(absolutePath),
  hide: list(word.check(z.minLength(1))),
  continues: z.optional(z.string().check(z.minLength(1))),
  git: z.optional(z.strictObject({ name: word, email: word })),
  mounts: list(absolutePath),
  toolchains: z._default(z.array(absolutePath).check(z.maxLength(TOOLCHAIN_PATHS)), () => []),
  hosts: list(z.string()),
  askHosts: z._default(z.boolean(), false),
  publish: z._default(z.array(publish).check(z.maxLength(PUBLISHED_PORTS)), () => []),
  terminal: z._default(z.boolean(), false),
  home: z.optional(folderName('a name')),
  upstreams: list(z.string()),
  limits: z.prefault(
    z.strictObject({
      diskBytes: z._default(count, TASK_DISK_BYTES),
      memoryBytes: z._default(count, TASK_MEMORY_BYTES),
      processes: z._default(count, TASK_PROCESSES),
    }),
    {},
  ),
});

/** A spec as a caller writes it. */
export type SpecInput = z.input<typeof specSchema>;

export type ParsedSpec = z.output<typeof specSchema>;

/** A spec with every default filled in. */
export type Spec = ParsedSpec & { worker: (typeof WORKERS)[number] };

export const PLACES = ['folder', 'hide', 'mounts', 'toolchains', 'hosts'] as const;

/** What a task may read and reach. */
export type Places = Pick<Spec, (typeof PLACES)[number]>;

/** A task cannot run with a mask in these. Where the log hides a credential in one, the box sets the real value aside. */
export const EXACT_FIELDS = [...PLACES, 'command', 'env', 'callerEnv', 'modelTools'] as const;

export function isSpecField([name]: [string, unknown]): boolean {
  return Object.hasOwn(specSchema.shape, name);
}
