/** Jira takes 32,767 characters in a description or comment. This bounds the text as JSON, and leaves room for its frame. */
export const BODY_CHARS = 30_000;

export interface Node {
  type: string;
  text?: string;
  content?: Node[];
}

/** What a line takes of `BODY_CHARS`. The two quotes that JSON adds count for the `\n` that will follow the line. */
export function sizeOf(line: string): number {
  return JSON.stringify(line).length;
}

/** A body in the Atlassian Document Format. The lines go in a code block, where Jira makes no links or mentions. */
export function documentOf(heading: string, lines: string[]): Node & { version: 1 } {
  const block = (type: string, text: string) => (text ? [{ type, content: [{ type: 'text', text }] }] : []);
  return {
    type: 'doc',
    version: 1,
    content: [...block('paragraph', heading), ...block('codeBlock', lines.join('\n'))],
  };
}
