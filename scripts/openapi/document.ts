// Turns routes into an OpenAPI 3.1 document. It knows the format, and neither API.
import * as z from 'zod/mini';
import { isOptional } from '../../core/api/route.ts';
import { type ErrorCode, STATUS } from '../../shared/errors.ts';
import { type Answer, ERROR_MEANINGS } from './answers.ts';
import { NAMED, refusal } from './shapes.ts';

type JsonSchema = z.core.JSONSchema.BaseSchema;

export interface Operation {
  method: string;
  /** With parameters as `{name}`. */
  path: string;
  summary: string;
  body?: z.ZodMiniType;
  /** The body's media type, if that is not JSON. */
  bodyType?: string;
  query?: z.ZodMiniType;
  errors: ErrorCode[];
  /** The headers of each of its answers, as OpenAPI writes them. */
  headers?: object;
  /** More fields of the Operation Object. */
  extra?: object;
}

type Override = NonNullable<z.core.ToJSONSchemaParams['override']>;

const tidy: Override = ({ zodSchema: { _zod }, jsonSchema }) => {
  // Zod leaves out the default of a field that it converts.
  if (_zod.def.type === 'default') jsonSchema.default = _zod.def.defaultValue;
  if (jsonSchema.format) delete jsonSchema.pattern;
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
};

function requestSchema(schema: z.ZodMiniType): JsonSchema {
  const { $schema: _, ...json } = z.toJSONSchema(schema, { io: 'input', override: tidy });
  return json;
}

function parametersOf({ path, query }: Operation): object[] {
  const inPath = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => name);
  const { properties = {}, required = [] } = query ? requestSchema(query) : {};
  return [
    ...inPath.map((name) => ({ name, in: 'path', required: true, schema: { type: 'string' } })),
    ...Object.entries(properties).map(([name, schema]) => ({
      name,
      in: 'query',
      required: required.includes(name),
      // A query is all text, so a number is validated as digits.
      schema: (schema as JsonSchema).pattern?.startsWith('^\\d') ? { type: 'integer', minimum: 0 } : schema,
    })),
  ];
}

/** Collects the named shapes that answers refer to. */
class Components {
  readonly schemas: Record<string, JsonSchema> = {};

  content(schema: z.ZodMiniType): object {
    const override: Override = (context) => {
      tidy(context);
      // An answer may gain fields.
      if (context.jsonSchema.additionalProperties === false) delete context.jsonSchema.additionalProperties;
    };
    // Inside a wrapper, so that a named shape becomes a reference even when it is the whole answer.
    const json = JSON.stringify(z.toJSONSchema(z.array(schema), { metadata: NAMED, override }));
    const { items, $defs } = JSON.parse(json.replaceAll('#/$defs/', '#/components/schemas/'));
    Object.assign(this.schemas, $defs);
    return { 'application/json': { schema: items } };
  }
}

function responsesOf({ errors, headers }: Operation, answer: Answer, components: Components): object {
  const content = {
    ...(answer.json && components.content(answer.json)),
    ...(answer.other && { [answer.other]: { schema: { type: 'string' } } }),
  };
  const responses: Record<number, object> = { 200: { description: 'Success.', headers, content } };
  const codes = [...new Set([...errors, ...(answer.errors ?? [])])];
  for (const status of codes.map((code) => STATUS[code])) {
    const meanings = codes
      .filter((code) => STATUS[code] === status)
      .map((code) => `\`${code}\`: ${ERROR_MEANINGS[code]}`);
    responses[status] = { description: meanings.join(' '), headers, content: components.content(refusal) };
  }
  return responses;
}

/** `paths` and the schemas that they refer to. Throws unless the routes and the answers match one to one. */
export function describe(operations: Operation[], answers: Record<string, Answer>) {
  const components = new Components();
  const paths: Record<string, Record<string, object>> = {};
  const unused = new Set(Object.keys(answers));
  for (const operation of operations) {
    const { method, path, summary, body, bodyType = 'application/json', extra } = operation;
    const route = `${method.toUpperCase()} ${path}`;
    const answer = answers[route];
    if (!answer) throw new Error(`Describe the answer of ${route} in scripts/openapi/answers.ts.`);
    unused.delete(route);
    const parameters = parametersOf(operation);
    paths[path] = {
      ...paths[path],
      [method.toLowerCase()]: {
        operationId: answer.name,
        summary,
        ...extra,
        parameters: parameters.length > 0 ? parameters : undefined,
        requestBody: body && {
          required: !isOptional(body),
          content: { [bodyType]: { schema: requestSchema(body) } },
        },
        responses: responsesOf(operation, answer, components),
      },
    };
  }
  if (unused.size > 0) throw new Error(`scripts/openapi/answers.ts names routes that are gone: ${[...unused]}.`);
  return { paths, schemas: components.schemas };
}
