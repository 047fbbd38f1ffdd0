import * as z from 'zod/mini';
import { projectSchema } from '../../core/clients/cli/project/schema.ts';

export const PROJECT_SCHEMA_PATH = 'docs/boxlog.schema.json';

/** The JSON Schema of boxlog.json, for editors. */
export function projectFile(): object {
  return { title: "A folder's boxlog.json", ...z.toJSONSchema(projectSchema, { io: 'input', target: 'draft-07' }) };
}
