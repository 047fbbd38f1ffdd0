// The one place that says whether a request may go on. Every route and the attach socket pass through it.
import type { IncomingMessage } from 'node:http';
import { Refusal } from '../../shared/errors.ts';
import { NAME_HEADER, type Role } from '../../shared/people.ts';
import type { Caller } from '../people/caller.ts';
import { SCRAPER } from '../people/callers.ts';
import type { Parts } from './parts.ts';

export const NAME_CHARS = 200;

/** What a route asks of its caller. */
export interface Rights {
  /** `anyone` needs no token at all, and `person` any role. */
  role: Role | 'anyone' | 'person';
  /**
   * How a launcher who lacks that role may use it all the same. `ownTask`: the path's id must name a task of theirs.
   * `narrowed`: the handler itself gives them only what is theirs.
   */
  launchers?: 'ownTask' | 'narrowed';
  /** Whether metrics.token opens it. */
  scraped?: boolean;
}

/** Who is at the other end of a connection that shows no token. Throws a 401 if nobody is known that way. */
export type Peer = (request: IncomingMessage) => Caller;

export type RightsParts = Parts<'callers' | 'journal'>;

function chosenName({ headers }: IncomingMessage): string | undefined {
  const given = headers[NAME_HEADER];
  if (typeof given !== 'string' || given === '') return undefined;
  const name = new URLSearchParams(`name=${given}`).get('name') as string;
  if (name.length <= NAME_CHARS) return name;
  throw new Refusal('bad_request', `The ${NAME_HEADER} header must have at most ${NAME_CHARS} characters.`);
}

function identify(request: IncomingMessage, peer: Peer, { callers }: RightsParts): Caller {
  const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1];
  return (token === undefined ? peer(request) : callers.ofToken(token)).signingAs(chosenName(request));
}

/** Gives the caller, or throws a 401 or a 403. `taskId` is the id in the request's path, if that has one. */
export function admit(request: IncomingMessage, rights: Rights, peer: Peer, parts: RightsParts, taskId = ''): Caller {
  const { role, launchers, scraped } = rights;
  // An open route still needs a caller. The metrics scraper stands in, since it has no role and so no rights.
  if (role === 'anyone') return SCRAPER;
  const caller = identify(request, peer, parts);
  if (caller.roles.length === 0) {
    if (scraped) return caller;
    throw new Refusal('forbidden', 'The metrics token opens only /metrics.');
  }
  if (role === 'person' || caller.has(role)) return caller;
  if (launchers && caller.has('launcher')) {
    if (launchers === 'narrowed' || caller.owns(parts.journal.state.tasks.get(taskId))) return caller;
    throw new Refusal(
      'forbidden',
      `${caller.name} has no task ${taskId}, and for anyone else's this takes the role ${role}.`,
    );
  }
  throw new Refusal('forbidden', `This takes the role ${role}, and ${caller.name} is ${caller.roles.join(' and ')}.`);
}
