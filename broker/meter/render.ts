// Messages as text for a person to read, from any of the APIs. All that is given here has its names folded.
import { isMembers, listOf, type Members, membersOf, textOf } from './json.ts';

/** They say how a part is cached or signed, not what it holds, and change while a conversation goes on. */
const BOOKKEEPING = ['cachecontrol', 'promptcachebreakpoint', 'thoughtsignature', 'encryptedcontent', 'id', 'status'];
const THOUGHTS = ['thinking', 'redacted_thinking', 'reasoning'];
const INLINE_CHARS = 200;

const asText = (value: unknown): string => textOf(value) ?? JSON.stringify(value) ?? '';

export function toolUse(name: unknown, input: unknown = ''): string {
  return `[tool use: ${asText(name)}] ${asText(input)}`;
}

/** Leaves out the base64 of images and files. */
function briefly(name: string, value: unknown): unknown {
  if (BOOKKEEPING.includes(name)) return undefined;
  if (typeof value !== 'string' || value.length <= INLINE_CHARS) return value;
  const isEncoded = value.startsWith('data:') || (/^(data|filedata|result)$/.test(name) && !/\s/.test(value));
  return isEncoded ? `[${value.length} characters of data]` : value;
}

function renderMembers(part: Members): string {
  const { role, text, content, parts, name } = part;
  const type = textOf(part.type) ?? '';
  if (THOUGHTS.includes(type) || part.thought === true) return '';
  if (role !== undefined || parts !== undefined) {
    const calls = [...listOf(part.toolcalls), part.functioncall && { function: part.functioncall }];
    const said = render([content, parts, part.refusal, part.tools && toolNames(part.tools), ...calls]);
    return role === undefined ? said : `${asText(role)}: ${said}`;
  }
  if (name !== undefined && /(tool_use|_call)$/.test(type)) return toolUse(name, part.input ?? part.arguments);
  const call = part.function ?? part.custom ?? part.functioncall;
  if (isMembers(call)) return toolUse(call.name, call.arguments ?? call.input ?? call.args);
  if (/(tool_result|_call_output)$/.test(type)) return `[tool result] ${render(content ?? part.output)}`;
  if (typeof text === 'string' && (type === '' || type.endsWith('text'))) return text;
  return JSON.stringify(part, briefly);
}

/** A message, a part of one, or a list of either. What it does not know, it gives as JSON. */
export function render(value: unknown): string {
  if (!Array.isArray(value)) return isMembers(value) ? renderMembers(value) : asText(value ?? '');
  if (typeof value[0] === 'number') return JSON.stringify(value);
  return value.map(render).filter(Boolean).join('\n');
}

/** A tool's schema is long, the same in every task, and of little use to a reviewer. */
export function toolNames(tools: unknown): string {
  const nameOf = (value: unknown): string[] => {
    const tool = membersOf(value);
    const inner = tool.tools ?? tool.functiondeclarations ?? tool.function ?? tool.custom;
    return inner ? listOf(inner).flatMap(nameOf) : [asText(tool.name ?? tool.type ?? Object.keys(tool).join())];
  };
  const names = listOf(tools).flatMap(nameOf);
  return names.length > 0 ? `[tools: ${names.join(', ')}]` : '';
}
