import { ROUTES } from '../../broker/routes/index.ts';
import type { AllParts } from '../../core/api/parts.ts';
import { adminRoutes } from '../../core/api/routes/index.ts';
import { SETTINGS } from '../../core/system/settings.ts';
import manifest from '../../package.json' with { type: 'json' };
import type { ErrorCode } from '../../shared/errors.ts';
import { LARGE_BODY_BYTES, STEP_BYTES } from '../../shared/limits.ts';
import { TRACES_PATH } from '../../shared/otlp/variables.ts';
import { ADMIN_ANSWERS, BROKER_ANSWERS } from './answers.ts';
import { describe, type Operation } from './document.ts';
import { exportTraces } from './traces.ts';

/** The admin routes close over a box. Only their descriptions are read here, so a box that does nothing will do. */
const NO_BOX: unknown = new Proxy(() => {}, { get: () => NO_BOX, apply: () => NO_BOX });

const when = (condition: unknown, ...codes: ErrorCode[]): ErrorCode[] => (condition ? codes : []);

function head(title: string, description: string) {
  const license = { name: manifest.license, identifier: manifest.license };
  return { openapi: '3.1.0', info: { title, version: manifest.version, description, license } };
}

function adminApi(): object {
  const operations = adminRoutes(NO_BOX as AllParts).map(
    ({ method, path, summary, role, launchers, body, query }): Operation => ({
      method,
      path: path.replaceAll(/:(\w+)/g, '{$1}'),
      summary,
      body,
      query,
      errors: [
        ...when(body || query, 'bad_request'),
        ...when(body, 'too_large'),
        ...when(path.includes(':'), 'bad_request', 'not_found'),
        ...when(role !== 'anyone', 'unauthorized', 'forbidden'),
        'unavailable',
      ],
      extra: {
        ...(role === 'anyone' && { security: [] }),
        ...(path === '/metrics' && { security: [{ admin: [] }, { metrics: [] }] }),
        'x-role': role,
        ...(launchers && { 'x-launchers': launchers }),
      },
    }),
  );
  const { paths, schemas } = describe(operations, ADMIN_ANSWERS);
  const token = (name: string) => ({
    type: 'http',
    scheme: 'bearer',
    description: name === 'admin' ? "A person's token, or BOX_HOME/admin.token" : `BOX_HOME/${name}.token`,
  });
  return {
    ...head(
      'boxlog admin API',
      'On TCP with a token, loopback included, or on BOX_HOME/api.sock or people.sock with none. `x-role` is the role that a route needs.',
    ),
    servers: [{ url: `http://${SETTINGS.listen.usual}:${SETTINGS.port.usual}` }],
    security: [{ admin: [] }],
    paths,
    components: { schemas, securitySchemes: { admin: token('admin'), metrics: token('metrics') } },
  };
}

function brokerApi(): object {
  const remaining = { description: "The bytes left of the task's total.", schema: { type: 'integer' } };
  const own = ROUTES.filter(({ path }) => path !== TRACES_PATH);
  const operations = own.map(({ method, path, summary, schema, lines, large }): Operation => {
    const limit = large ? `${LARGE_BODY_BYTES} bytes` : `the task's \`stepBytes\`, by default ${STEP_BYTES}`;
    return {
      method,
      path,
      summary,
      body: schema ?? lines,
      bodyType: lines && 'application/jsonl',
      errors: [...when(schema, 'bad_request', 'too_large'), 'unavailable'],
      headers: (schema ?? lines) && { 'Box-Quota-Remaining': { $ref: '#/components/headers/QuotaRemaining' } },
      extra: (schema ?? lines) && {
        description: `${lines ? 'The schema is that of each line, which' : 'The body'} may take up to ${limit}.`,
      },
    };
  });
  const { paths, schemas } = describe(operations, BROKER_ANSWERS);
  return {
    ...head('boxlog broker API', 'What a worker calls, on the Unix socket in BOX_SOCKET. The socket decides the task.'),
    servers: [{ url: 'http://box', description: 'Any host name will do.' }],
    security: [],
    paths: { ...paths, [TRACES_PATH]: { post: exportTraces } },
    components: { schemas, headers: { QuotaRemaining: remaining } },
  };
}

/** Each API's OpenAPI document, by the path at which it is committed. */
export const DOCUMENTS = {
  'docs/openapi-admin.json': adminApi,
  'docs/openapi-broker.json': brokerApi,
};
