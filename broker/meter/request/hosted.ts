// What a request can have the service do besides running the model: fetch, search, run code, or read what the account
// has stored. Each is known by its names in `modelTools`, of which the first is the one that the box suggests.
// The rules are the same for all services and at any depth, since a gateway may take one's words in another's API.
import { fold, isMembers, listOf, type Members, membersOf, textOf } from '../json.ts';

export type Hosted = string[];

const WEB_SEARCH = ['web_search'];
const URL_CONTENT = ['web_fetch'];
const FILES = ['files'];

/** Tools that the task runs itself, or that reach nothing beyond the request. Any other kind is taken to be hosted. */
const OWN_TOOLS = new Set(
  [
    ...['function', 'custom', 'namespace', 'function_declarations', 'apply_patch', 'local_shell', 'bash', 'memory'],
    ...['text_editor', 'computer', 'computer_use', 'computer_use_preview', 'computer_toolset', 'browser_toolset'],
    ...['tool_search', 'tool_search_tool_regex', 'tool_search_tool_bm25', 'wait', 'advisor'],
    'programmatic_tool_calling',
  ].map(fold),
);

/** The common name of a tool that the services call differently. */
const COMMON_NAMES = new Map(
  Object.entries({
    web_search: ['web_search_preview', 'google_search', 'google_search_retrieval', 'enterprise_web_search'],
    web_fetch: ['url_context'],
    file_search: ['retrieval'],
    code_execution: ['code_interpreter', 'shell'],
    mcp: ['mcp_toolset', 'mcp_servers'],
    image_generation: [],
    google_maps: [],
  }).flatMap(([common, others]) => [common, ...others].map((name) => [fold(name), common] as const)),
);

function named(kind: string): Hosted[] {
  const undated = fold(kind).replace(/\d{8}$/, '');
  return OWN_TOOLS.has(undated) ? [] : [[COMMON_NAMES.get(undated) ?? kind, undated, kind]];
}

function ofTool(value: unknown): Hosted[] {
  if (typeof value === 'string') return named(value);
  const tool = membersOf(value) as Members;
  // Google's tools are told apart by their members. Of the others, only the task's own need no type.
  const byMember = Object.keys(tool).filter((name) => COMMON_NAMES.has(name) || (!tool.type && !tool.name));
  if (tool.type === undefined) return byMember.flatMap(named);
  const kind = textOf(tool.type) ?? 'unknown';
  const isLocalShell = fold(kind) === 'shell' && (membersOf(tool.environment).type ?? 'local') === 'local';
  return [...(isLocalShell ? [] : [kind]), ...byMember].flatMap(named);
}

const isInline = (url: unknown): boolean => typeof url === 'string' && /^data:/i.test(url);

function ofUrl(value: unknown): Hosted[] {
  return isInline(value) || isInline(membersOf(value).url) ? [] : [URL_CONTENT];
}

function ofSource(value: unknown): Hosted[] {
  const { type, url } = membersOf(value);
  const kind = fold(textOf(type) ?? '');
  if (kind === 'url' || url !== undefined) return ofUrl(url);
  return kind === 'file' ? [FILES] : [];
}

const STORED_FILE = /^(?:https:\/\/generativelanguage\.googleapis\.com\/\w+\/)?files\/[\w-]+$/;

const always = (names: Hosted) => (): Hosted[] => [names];

/** By folded name. */
const BY_MEMBER = new Map<string, (value: unknown) => Hosted[]>(
  Object.entries({
    tools: (value) => listOf(value).flatMap(ofTool),
    // Anthropic lets a message define a tool. OpenAI's member of this name is the text of a grammar.
    definition: (value) => (isMembers(value) ? ofTool(value) : []),
    mcpservers: always(['mcp', 'mcp_servers']),
    websearchoptions: always([...WEB_SEARCH, 'web_search_options']),
    // These models search without being given a tool.
    model: (value) => (/-search(-|$)|deep-research|:online/i.test(textOf(value) ?? '') ? [WEB_SEARCH] : []),
    source: ofSource,
    imageurl: ofUrl,
    fileurl: ofUrl,
    audiourl: ofUrl,
    videourl: ofUrl,
    filedata: (value) => (/^\s*[a-z][\w+.-]*:\/\//i.test(textOf(value) ?? '') ? [URL_CONTENT] : []),
    fileuri: (value) => (STORED_FILE.test(textOf(value) ?? '') ? [FILES] : ofUrl(value)),
    fileid: always(FILES),
    fileids: always(FILES),
    cachedcontent: always(FILES),
    container: always(['code_execution', 'code_interpreter', 'container']),
    conversation: always(['conversation']),
    // A stored prompt can bring tools of its own.
    prompt: (value) => (membersOf(value).id === undefined ? [] : [['stored_prompt']]),
    // The work goes on after the reply, whose usage is then unknown. An image tool has a member of this name too.
    background: (value) => (['transparent', 'opaque', 'auto'].includes(value as string) ? [] : [['background']]),
    // Azure's, OpenRouter's and xAI's ways to search.
    datasources: always(['file_search']),
    plugins: always(WEB_SEARCH),
    searchparameters: always(WEB_SEARCH),
  } satisfies Record<string, (value: unknown) => Hosted[]>),
);

/** What one member of a folded request asks of the service. */
export function hostedIn(name: string, value: unknown): Hosted[] {
  const isUnset = value === false || value === '' || (Array.isArray(value) && value.length === 0);
  return isUnset ? [] : (BY_MEMBER.get(name)?.(value) ?? []);
}
