import { addressOf, basicAuth, jsonOf, type Reply, required, type Service, type Setting, send } from '../http.ts';
import { INDEX_DEFINITION } from './document.ts';

export const SETTINGS = ['ELASTIC_URL', 'ELASTIC_INDEX', 'ELASTIC_USER'];
export const SECRETS = ['ELASTIC_API_KEY', 'ELASTIC_PASSWORD'];

/** An error's `reason` may quote a document, so only its `type` is ever shown. */
export interface Failure {
  type?: string;
}

export interface Hit<Source> {
  _source: Source;
  sort: unknown[];
  highlight?: { text: string[] };
}

/** One index of Elasticsearch or OpenSearch. Paths start below the index. */
export class Index {
  readonly name: string;
  private readonly service: Service;

  constructor(setting: Setting, signal?: AbortSignal) {
    this.name = setting('ELASTIC_INDEX') || 'boxlog';
    if (!/^[a-z0-9][a-z0-9._-]*$/.test(this.name)) {
      throw new Error('ELASTIC_INDEX must be a name of lower-case letters, digits and . _ -');
    }
    const url = `${addressOf(setting, 'ELASTIC_URL')}/${this.name}`;
    this.service = { name: 'The search cluster', url, authorization: authorizationOf(setting), signal };
  }

  send(method: string, path: string, body?: unknown): Promise<Reply> {
    return send(this.service, method, path, body);
  }

  /** Makes the index if it is missing. If the first write made it, the cluster would guess the mapping. */
  async ensure(): Promise<void> {
    const { status } = await this.send('HEAD', '');
    if (status === 200) return;
    if (status !== 404) throw clusterError(status, 'asked whether the index exists');
    const reply = await this.send('PUT', '', INDEX_DEFINITION);
    if (failureOf(reply) !== 'resource_already_exists_exception') answerOf(reply);
  }

  /** A missing index has no hits. */
  async search<Source>(request: object): Promise<Hit<Source>[]> {
    const reply = await this.ask(request);
    if (failureOf(reply) === 'index_not_found_exception') return [];
    return answerOf<{ hits: { hits: Hit<Source>[] } }>(reply).hits.hits;
  }

  /** The aggregations over the documents that pass `filter`. A missing index is an error, and not a sum of nothing. */
  async aggregate<Results>(filter: object[], aggs: object): Promise<Results> {
    return answerOf<{ aggregations: Results }>(await this.ask({ query: { bool: { filter } }, size: 0, aggs }))
      .aggregations;
  }

  /** Fails rather than answer from only some shards. */
  private ask(request: object): Promise<Reply> {
    return this.send('POST', '/_search?allow_partial_search_results=false', { track_total_hits: false, ...request });
  }
}

/** The body of a successful reply. Any other reply is thrown as a sentence. */
export function answerOf<T>(reply: Reply): T {
  const answer = reply.status === 200 ? jsonOf<T>(reply) : undefined;
  if (answer === undefined) throw clusterError(reply.status, failureOf(reply));
  return answer;
}

export function clusterError(status: number, type = 'no error type given'): Error {
  const hint = status === 401 ? ' Check ELASTIC_API_KEY, or ELASTIC_USER and ELASTIC_PASSWORD.' : '';
  return new Error(`The search cluster answered ${status} (${type}).${hint}`);
}

function failureOf(reply: Reply): string | undefined {
  return reply.status < 400 ? undefined : jsonOf<{ error?: Failure }>(reply)?.error?.type;
}

function authorizationOf(setting: Setting): string | undefined {
  const key = setting('ELASTIC_API_KEY');
  if (key) return `ApiKey ${key}`;
  if (!setting('ELASTIC_USER') && !setting('ELASTIC_PASSWORD')) return undefined;
  return basicAuth(required(setting, 'ELASTIC_USER'), required(setting, 'ELASTIC_PASSWORD'));
}
