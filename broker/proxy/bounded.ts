import { Refusal } from '../../shared/errors.ts';
import { type HostAnswer, INSIDE_CONNECTIONS } from '../../shared/link/net.ts';
import { UNFINISHED_JOBS } from './limits.ts';
import type { ProxyPolicy } from './policy.ts';

/**
 * Gives a runner for work that can't be called off. A client that leaves frees its connection, but not such work, so
 * the limit on connections does not bound it.
 */
export function boundedJobs(what: string, most = UNFINISHED_JOBS): <T>(job: () => Promise<T>) => Promise<T> {
  let unfinished = 0;
  return async (job) => {
    if (unfinished >= most) throw new Refusal('unavailable', `Too many ${what} are under way. Try again.`);
    unfinished++;
    try {
      return await job();
    } finally {
      unfinished--;
    }
  };
}

/** Connections to one host share a question. The core bounds how many hosts get an answer. */
function askingOnce(ask: (host: string) => Promise<HostAnswer>): typeof ask {
  const run = boundedJobs('questions about hosts');
  const answers = new Map<string, Promise<HostAnswer>>();
  return (host) => {
    let answer = answers.get(host);
    if (!answer) {
      answer = run(() => ask(host));
      answers.set(host, answer);
      const forget = () => answers.delete(host);
      answer.then((given) => given === 'pending' && forget(), forget);
    }
    return answer;
  };
}

/** The same policy, asking the core about each host only once, and about only so many at a time. */
export function sparingTheCore(policy: ProxyPolicy): ProxyPolicy {
  const run = boundedJobs('new connections');
  const runInside = boundedJobs("connections to the task's own servers", INSIDE_CONNECTIONS);
  /** The hosts that are on record. Each has a line in the log, so the task's allowance of events bounds this set. */
  const onRecord = new Set<string>();
  const sparing: Pick<ProxyPolicy, 'allowed' | 'blocked' | 'ask' | 'connectInside'> = {
    connectInside: (address, port) => runInside(() => policy.connectInside(address, port)),
    ask: policy.ask && askingOnce(policy.ask),
    blocked: (host) => run(() => policy.blocked(host)),
    async allowed(host) {
      if (!onRecord.has(host)) await run(() => policy.allowed(host));
      onRecord.add(host);
    },
  };
  return Object.setPrototypeOf(sparing, policy);
}
