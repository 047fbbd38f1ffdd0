// Reads the JSON files that people write by hand, and says on which line one is wrong.
import { findNodeAtLocation, type Node, type ParseError, parseTree, printParseErrorCode } from 'jsonc-parser';
import type * as z from 'zod/mini';
import { codeOf, messageOf } from '../../shared/errors.ts';
import { validate } from '../../shared/validate.ts';

function decode(bytes: Uint8Array): string {
  try {
    // The decoder drops a byte order mark.
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (error) {
    throw codeOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA' ? new Error('It must be saved as UTF-8.') : error;
  }
}

const onLine = (text: string, offset: number, problem: string): Error =>
  new Error(`Line ${text.slice(0, offset).split(/\r\n?|\n/).length}: ${problem}`);

/** JSON.parse would keep the last one, so a reader and the box could take the file to say different things. */
function repeatedName({ type, children = [] }: Node): Node | undefined {
  const seen = new Set<string>();
  for (const child of children) {
    const name = type === 'object' ? child.children?.[0] : undefined;
    const repeated = name && seen.has(name.value) ? name : repeatedName(child);
    if (repeated) return repeated;
    if (name) seen.add(name.value);
  }
  return undefined;
}

function treeOf(text: string): Node {
  if (!text.trim()) throw new Error('It is empty; write {} or remove it.');
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { disallowComments: true }) as Node;
  const [first] = errors;
  if (first) {
    const cause = printParseErrorCode(first.error).replace(/\B[A-Z]/g, ' $&');
    throw onLine(text, first.offset, `It is not valid JSON (${cause.toLowerCase()}).`);
  }
  const repeated = repeatedName(tree);
  if (repeated) throw onLine(text, repeated.offset, `"${repeated.value}" is given twice.`);
  return tree;
}

/** Where a field is missing, the object that should hold it. */
function nodeAt(tree: Node, path: (string | number)[]): Node {
  return findNodeAtLocation(tree, path) ?? nodeAt(tree, path.slice(0, -1));
}

/** The file's value as the schema gives it. Throws an error that names the line and the field. */
export function parseJsonFile<T extends z.ZodMiniType>(bytes: Uint8Array, schema: T): z.output<T> {
  const text = decode(bytes);
  const tree = treeOf(text);
  const value = JSON.parse(text);
  try {
    return validate(schema, value, 'It');
  } catch (error) {
    const issue = schema.safeParse(value).error?.issues[0] as z.core.$ZodIssue;
    const path = [...issue.path, ...(issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : [])];
    throw onLine(text, nodeAt(tree, path as (string | number)[]).offset, messageOf(error));
  }
}
