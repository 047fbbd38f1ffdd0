// Who may do what, and how the log names them.

export const ROLES = ['viewer', 'launcher', 'approver', 'admin'] as const;
export type Role = (typeof ROLES)[number];

/** An admin has every role, and an approver is a viewer too. */
export function hasRole(roles: readonly Role[], role: Role): boolean {
  return roles.includes(role) || roles.includes('admin') || (role === 'viewer' && roles.includes('approver'));
}

/** On a request from an admin: the name to put on record, percent-encoded. */
export const NAME_HEADER = 'box-name';

export interface Person {
  name: string;
  roles: Role[];
  /** Their user on this machine, by which people.sock knows them, and to which their folders must belong. */
  uid?: number;
  expiresAt?: string;
}

/** Who caused an event. It has one of the first four fields. */
export interface Who {
  asked?: string;
  /** The spec's `source`, for a task that no person asked for. */
  trigger?: string;
  approver?: string;
  by?: string;
  /** The person who made the request, if they are an admin who gave another name. */
  via?: string;
}

/** On the `task.created` of a task that a launcher started. */
export interface Launcher {
  name: string;
  uid?: number;
  /** The start of their token's hash. It tells them from whoever has their name and uid before or after them. */
  tokenId: string;
  /** The entries of its `hosts` that the policy let lead to a private address. */
  privateHosts: string[];
}

/** What a caller is, as `GET /api/me` says. */
export interface Me extends Person {
  /** Whether it sees only its own tasks. */
  ownOnly: boolean;
}
