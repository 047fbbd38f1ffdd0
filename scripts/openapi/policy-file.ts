import * as z from 'zod/mini';
import { policySchema } from '../../core/policy/schema.ts';

export const POLICY_SCHEMA_PATH = 'docs/policy.schema.json';

/** The JSON Schema of policy.json, for editors. */
export function policyFile(): object {
  return { title: "boxlog's policy.json", ...z.toJSONSchema(policySchema, { io: 'input', target: 'draft-07' }) };
}
