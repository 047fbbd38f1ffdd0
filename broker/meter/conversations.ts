import { sha256 } from '../../shared/hash.ts';
import { Chain } from './chain.ts';
import { listOf, type Members, membersOf, textOf } from './json.ts';
import { LATEST_CONVERSATION_CHARS, REMEMBERED_MESSAGES } from './limits.ts';
import { render, toolNames } from './render.ts';

export interface News {
  messages: string[];
  /** Call it once they are on record. */
  remember(): void;
}

/** What comes before the messages in every request. */
function preambleOf(body: Members): string {
  const system = render(body.system ?? body.instructions ?? membersOf(body.systeminstruction).parts);
  return [system && `system: ${system}`, toolNames(body.tools ?? body.functions)].filter(Boolean).join('\n');
}

function messagesOf(body: Members): string[] {
  const embedded = listOf(body.requests).map((request) => membersOf(request).content);
  const lists = [body.messages, body.input, body.contents, body.prompt, body.content, embedded];
  return lists.flatMap((list) => (typeof listOf(list)[0] === 'number' ? [render(list)] : listOf(list).map(render)));
}

/** The id of the reply that a request goes on from, if the service holds the conversation. */
export function previousReply(body: Members): string | undefined {
  return textOf(body.previousresponseid ?? membersOf(body.thread).previousmessageid) || undefined;
}

/**
 * What a task's conversations have held so far. An agent sends the whole of one with each call, and may have several.
 * A message is known by its place in a chain, so one that follows an edit counts as new.
 */
export class Conversations {
  /** Hashes of messages, and the tokens that each reply's conversation had reached. The least recently used go first. */
  private readonly known = new Map<string, number>();
  private latest: Chain | undefined;

  /** The messages of a folded request that are not on record yet, after its preamble if that is not either. */
  news(upstream: string, body: Members): News {
    const messages = messagesOf(body).filter(Boolean);
    const previous = previousReply(body);
    const chain = new Chain(sha256(`${upstream} ${previous}`), messages, this.latest);
    let old = 0;
    while (old < messages.length && this.known.has(chain.hashAt(old))) old++;
    const preamble = preambleOf(body);
    const preambleHash = sha256(preamble);
    const isOldPreamble = this.known.has(preambleHash) && (old > 0 || previous !== undefined);
    // The same question under other instructions is another conversation.
    const from = isOldPreamble ? old : Math.min(old, Math.max(messages.length - 1, 0));
    return {
      messages: [isOldPreamble ? '' : preamble, ...messages.slice(from)].filter(Boolean),
      remember: () => {
        for (let at = 0; at < Math.min(messages.length, REMEMBERED_MESSAGES / 2); at++) this.keep(chain.hashAt(at), 0);
        this.keep(preambleHash, 0);
        this.latest = chain.chars <= LATEST_CONVERSATION_CHARS ? chain : undefined;
      },
    };
  }

  noteReply(id: string, tokens: number): void {
    this.keep(sha256(`reply ${id}`), tokens);
  }

  /** Undefined for a reply that this broker did not see. */
  tokensUpTo(id: string): number | undefined {
    return this.known.get(sha256(`reply ${id}`));
  }

  private keep(hash: string, tokens: number): void {
    this.known.delete(hash);
    this.known.set(hash, tokens);
    if (this.known.size > REMEMBERED_MESSAGES) this.known.delete(this.known.keys().next().value as string);
  }
}
