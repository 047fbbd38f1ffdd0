// A task's name server. It asks no other, so no name that a task looks up leaves the machine.
import type { Socket } from 'node:dgram';
import type { Answer } from 'dns-packet';
import { isThisMachine } from '../../shared/addresses.ts';
import type { DirectPlan } from '../../shared/direct.ts';
import { parseTarget } from '../../shared/hosts.ts';
import type { MadeUpNames } from './names.ts';

const NO_SUCH_NAME = 3;
/** An honest question is one name, and some options. */
const QUERY_BYTES = 512;
const REVERSE_LOOKUP = /\.(in-addr|ip6)\.arpa\.?$/i;

/** `onUnlisted` is called for each question about a name that the task may not reach. */
export function serveNames(socket: Socket, plan: DirectPlan, names: MadeUpNames, onUnlisted: () => void): void {
  function addressOf(asked: string): string | undefined {
    const name = REVERSE_LOOKUP.test(asked) ? undefined : parseTarget(asked, 1)?.name;
    if (name === undefined) return undefined;
    if (isThisMachine(name)) return '127.0.0.1';
    if (plan.answers(name)) return names.addressOf(name);
    onUnlisted();
    return undefined;
  }

  async function replyTo(query: Buffer): Promise<Buffer | undefined> {
    // Most brokers are asked for no name, and so need not load this as they start.
    const { decode, encode, RECURSION_AVAILABLE, RECURSION_DESIRED } = await import('dns-packet');
    const { id, type, questions: [question] = [] } = decode(query);
    if (type !== 'query' || !question) return undefined;
    const data = addressOf(question.name);
    const answers: Answer[] = data && question.type === 'A' ? [{ type: 'A', name: question.name, ttl: 0, data }] : [];
    const flags = RECURSION_DESIRED | RECURSION_AVAILABLE | (data ? 0 : NO_SUCH_NAME);
    return encode({ type: 'response', id, flags, questions: [question], answers });
  }

  socket.on('error', () => {});
  socket.on('message', async (query, from) => {
    try {
      const reply = query.length <= QUERY_BYTES && (await replyTo(query));
      if (reply) socket.send(reply, from.port, from.address);
    } catch {
      // What is no question gets no answer.
    }
  });
}
