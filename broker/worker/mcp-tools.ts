// A task's tools as MCP can offer them: it takes only an object as arguments, and clients take only some names.
import type { Tool } from '@modelcontextprotocol/server';
import type { ToolInfo } from './api.ts';

type Schema = Record<string, unknown>;

export interface Offer {
  /** What the client is shown. */
  listing: Tool;
  /** The tool's own name. */
  tool: string;
  inputOf(args: Schema): unknown;
}

/** With one of these and no `type`, a schema may describe something other than an object. */
const OF_ANY_TYPE = ['enum', 'const', 'anyOf', 'oneOf', 'allOf', 'not', '$ref', 'items', 'prefixItems'];
/** References to these stay as they are, since they move to the top of the wrapper. */
const TO_DEFINITIONS = /^#\/(\$defs|definitions)\//;

function takesObject(schema: Schema): boolean {
  return schema.type === undefined ? !OF_ANY_TYPE.some((keyword) => keyword in schema) : schema.type === 'object';
}

/** The schema of an object whose one member, `input`, fits this one. */
function wrapped(schema: Schema): Schema {
  const repoint = (key: string, value: unknown): unknown =>
    key === '$ref' && typeof value === 'string' && /^#(\/|$)/.test(value) && !TO_DEFINITIONS.test(value)
      ? `#/properties/input${value.slice(1)}`
      : value;
  const { $schema, $id, $defs, definitions, ...input } = JSON.parse(JSON.stringify(schema), repoint);
  return { $schema, $id, $defs, definitions, properties: { input }, required: ['input'] };
}

/** JSON Schema lets `true` and `false` stand for a property's schema, but a client then rejects the whole list. */
function withObjectProperties(schema: Schema): Schema {
  if (schema.properties === undefined) return schema;
  const asObject = (value: unknown): unknown => (value === true ? {} : value === false ? { not: {} } : value);
  const properties = Object.entries(schema.properties as Schema).map(([name, value]) => [name, asObject(value)]);
  return { ...schema, properties: Object.fromEntries(properties) };
}

/** Claude Code and Codex put an underscore in place of any other character. */
const asClientsSpell = (name: string): string => name.replace(/[^\w-]/g, '_');

/** A name that a client would take for another's gets a number. `reserved` gives way only to a tool of that very name. */
function distinctNames(names: string[], reserved: string): string[] {
  const taken = new Set([reserved, ...names.filter((name) => name === asClientsSpell(name))]);
  return names.map((name) => {
    if (name === asClientsSpell(name)) return name;
    let distinct = name;
    for (let number = 2; taken.has(asClientsSpell(distinct)); number++) distinct = `${name}-${number}`;
    taken.add(asClientsSpell(distinct));
    return distinct;
  });
}

export function offersOf(tools: ToolInfo[], reservedName: string): Offer[] {
  const names = distinctNames(
    tools.map(({ name }) => name),
    reservedName,
  );
  return tools.map(({ name, description, input }, at) => {
    const isWrapped = !takesObject(input);
    const schema = isWrapped ? wrapped(input) : withObjectProperties(input);
    return {
      listing: { name: names[at] as string, description, inputSchema: { ...schema, type: 'object' } },
      tool: name,
      inputOf: (args) => (isWrapped && 'input' in args ? args.input : args),
    };
  });
}
