import { fold, isMembers, type Members } from '../json.ts';
import type { Api } from './routes.ts';

const SCHEMAS = ['schema', 'inputschema', 'outputschema', 'parameters', 'metadata'];
const OPENAI = new Set([...SCHEMAS, 'arguments', 'annotations', 'clientmetadata', 'env', 'logitbias']);

/** Members whose value is the caller's own data, such as a tool's schema or input. The service acts on no name in it. */
const OWN_DATA: Record<Api, Set<string>> = {
  messages: new Set([...SCHEMAS, 'input', 'inputexamples']),
  chat: OPENAI,
  responses: OPENAI,
  gemini: new Set([
    ...['args', 'response', 'labels', 'partmetadata'],
    ...['schema', 'parameters', 'parametersjsonschema', 'responseschema', 'responsejsonschema'],
  ]),
};

export interface Visitor {
  /** Is given each member that is not null, with the names within its value already folded. */
  member(name: string, value: unknown): void;
  /** Two names in one object fold to the same. */
  clash(): void;
}

/** A copy in which each name that the service acts on is spelled as `fold` spells it, and nulls are left out. */
export function folded(value: unknown, api: Api, visitor?: Visitor): unknown {
  if (Array.isArray(value)) return value.map((item) => folded(item, api, visitor));
  if (!isMembers(value)) return value;
  const copy: Members = {};
  for (const written in value) {
    if (value[written] === null) continue;
    const name = fold(written);
    if (Object.hasOwn(copy, name)) visitor?.clash();
    copy[name] = OWN_DATA[api].has(name) ? value[written] : folded(value[written], api, visitor);
    visitor?.member(name, copy[name]);
  }
  return copy;
}
