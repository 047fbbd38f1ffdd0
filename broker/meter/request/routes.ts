// The routes that a model upstream passes. A path must match exactly: with any other spelling, the box could not be
// sure which route the service would take it for.
import type { ModelService } from '../../../shared/upstream.ts';
import { Closed } from '../refusals.ts';

export type Api = 'messages' | 'chat' | 'responses' | 'gemini';

export interface ModelRoute {
  api: Api;
  /** `ask` costs nothing, `embed` costs only its input, and `list` has no body. */
  kind: 'generate' | 'embed' | 'ask' | 'list';
  /** Google names the model in the path. */
  model?: string;
}

type Row = [kind: ModelRoute['kind'], api: Api, path: RegExp];

/** A base URL may or may not end in the API's version. */
const at = (path: string): RegExp => new RegExp(`^(?:/v1(?:alpha|beta)?)?${path}$`);
const NAME = '\\w[\\w.@-]*';
const gemini = (methods: string): RegExp => at(`/(?:models|tunedModels)/(${NAME}):(?:${methods})`);

const ROUTES: Record<ModelService, Row[]> = {
  anthropic: [
    ['generate', 'messages', at('/messages')],
    ['ask', 'messages', at('/messages/count_tokens')],
    ['list', 'messages', at(`/models(?:/${NAME})?`)],
  ],
  openai: [
    ['generate', 'chat', at('(?:/chat)?/completions')],
    ['generate', 'responses', at('/responses(?:/compact)?')],
    ['embed', 'chat', at('/embeddings')],
    ['ask', 'responses', at('/responses/input_tokens')],
    ['ask', 'chat', at('/moderations')],
    // The name of a fine-tuned model has colons.
    ['list', 'chat', at(`/models(?:/${NAME}(?::[\\w.-]*)*)?`)],
  ],
  google: [
    ['generate', 'gemini', gemini('generateContent|streamGenerateContent')],
    ['embed', 'gemini', gemini('embedContent|batchEmbedContents')],
    ['ask', 'gemini', gemini('countTokens')],
    ['list', 'gemini', at(`/models(?:/${NAME})?`)],
  ],
};

/**
 * The only query parameters that pass. Google reads any field of a request from the query too, where the box would not
 * check it, and a `fields` parameter could leave the usage out of the reply.
 */
const QUERY =
  /^(?:alt=(?:sse|json)|(?:beta|api-version|client_version|limit|after|after_id|before_id|page_?size|page_?token)=[\w.%=-]*)$/i;

/** Throws unless the service has this route, with this query. */
export function routeFor(service: ModelService, method: string, path: string, query: string): ModelRoute {
  for (const [kind, api, pattern] of ROUTES[service]) {
    const match = method === (kind === 'list' ? 'GET' : 'POST') && pattern.exec(path);
    if (!match) continue;
    if (query.split('&').every((parameter) => parameter === '' || QUERY.test(parameter))) {
      return { api, kind, model: match[1] };
    }
    throw new Closed('query', 'its query has a parameter that the box does not pass. Put it in the body.');
  }
  throw new Closed('route', 'a model upstream passes only the routes that call a model, count tokens or list models.');
}
