import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';

const read = (file) => JSON.parse(readFileSync(new URL(file, import.meta.url), 'utf8'));
const api = read(process.env.JIRA_OPENAPI ?? 'atlassian/openapi.json');

const search = {
  type: 'object',
  additionalProperties: false,
  properties: {
    jql: { type: 'string' },
    fields: { type: 'array', items: { type: 'string' } },
    maxResults: { type: 'integer' },
  },
};
api.paths['/rest/api/3/search/jql'] ??= {
  post: { requestBody: { required: true, content: { 'application/json': { schema: search } } } },
};

const options = { strict: false, validateFormats: false, validateSchema: false };
const bodies = new Ajv(options).addSchema({ components: { schemas: api.components.schemas } }, 'api');
const queries = new Ajv({ ...options, coerceTypes: 'array' });

export const isDocument = bodies.compile(read('atlassian/adf.json'));

/** What is wrong with a request by Atlassian's description of the operation at `template`, if anything. */
export function faultOf(template, request) {
  const operation = api.paths[template]?.[request.method.toLowerCase()];
  if (!operation || operation.deprecated) return 'no such operation';
  for (const [name, value] of Object.entries(request.query)) {
    const parameter = operation.parameters?.find((p) => p.in === 'query' && p.name === name);
    if (!parameter) return `unknown parameter ${name}`;
    if (!queries.validate(parameter.schema, value)) return `${name}: ${queries.errorsText()}`;
  }
  if (!operation.requestBody) return request.body === undefined ? undefined : 'unexpected body';
  const schema = operation.requestBody.content[request.get('content-type')]?.schema;
  if (!schema) return 'wrong content type';
  return bodies.validate(schema.$ref ? `api${schema.$ref}` : schema, request.body) ? undefined : bodies.errorsText();
}
