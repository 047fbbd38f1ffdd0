// The fields of boxlog.json: those of a spec, each optional, and profiles of them.
import * as z from 'zod/mini';
import { messageOf } from '../../../../shared/errors.ts';
import { parseHosts } from '../../../../shared/hosts.ts';
import { specSchema } from '../../../../shared/spec.ts';

/**
 * Makes every field optional, with no default. A default would look as if the file had set it, and override what a
 * profile or a follow-up inherits.
 */
function withoutDefaults(schema: z.core.$ZodType): z.core.$ZodType {
  if (schema instanceof z.ZodMiniObject) {
    const fields = Object.entries(schema.shape).map(([name, field]) => [name, z.optional(withoutDefaults(field))]);
    return z.strictObject(Object.fromEntries(fields));
  }
  const { innerType } = schema._zod.def as { innerType?: z.core.$ZodType };
  return innerType ? withoutDefaults(innerType) : schema;
}

const path = z.string().check(z.regex(/^[^\0]+$/, 'must be a path'));

const host = z.string().check(
  z.superRefine((text, context) => {
    try {
      parseHosts([text]);
    } catch (error) {
      context.addIssue({ code: 'custom', message: `cannot be used. ${messageOf(error).replace(/\.$/, '')}` });
    }
  }),
);

/** The fields that are left out say how one run came about, which no file can know. */
const ofSpec = z.omit(specSchema, { worker: true, uid: true, continues: true, callerEnv: true });

const fields = z.extend(withoutDefaults(ofSpec) as z.ZodMiniObject, {
  folder: z.optional(path),
  mounts: z.optional(z.array(path)),
  toolchains: z.optional(z.array(path)),
  hosts: z.optional(z.array(host)),
  git: specSchema.shape.git,
});

export const projectSchema = z.extend(fields, {
  $schema: z.optional(z.string()),
  profiles: z.optional(z.record(z.string().check(z.minLength(1)), fields)),
});

type Whole = z.output<typeof ofSpec>;
export type ProjectFields = {
  [Name in keyof Whole]?: Name extends 'quota' | 'limits' | 'record' ? Partial<Whole[Name]> : Whole[Name];
};
export type Project = ProjectFields & { profiles?: Record<string, ProjectFields> };
