import { Refusal } from '../../shared/errors.ts';
import { hasRole, type Role, type Who } from '../../shared/people.ts';
import type { TaskRecord } from '../state/records.ts';

const TOKEN_ID_CHARS = 16;

/** What lets a caller in. It can run out, or be taken away, while a request is open. */
export interface Grant {
  /** The person's token hash. Undefined for the box's own admins: root, and the holder of admin.token. */
  tokenHash?: string;
  expiresAtMs?: number;
}

interface Identity {
  name: string;
  roles: readonly Role[];
  uid?: number;
  grant: Grant;
}

/** Whoever makes a request. */
export class Caller {
  readonly name: string;
  readonly roles: readonly Role[];
  readonly uid: number | undefined;
  readonly grant: Grant;
  /** The name that an admin chose for the record. */
  private readonly chosenName: string | undefined;

  constructor({ name, roles, uid, grant }: Identity, chosenName?: string) {
    this.name = name;
    this.roles = roles;
    this.uid = uid;
    this.grant = grant;
    this.chosenName = roles.includes('admin') ? chosenName : undefined;
  }

  /** The name that goes on record. */
  get signature(): string {
    return this.chosenName ?? this.name;
  }

  /** Empty for the box's own admins. */
  get tokenId(): string {
    return this.grant.tokenHash?.slice(0, TOKEN_ID_CHARS) ?? '';
  }

  /** Whether it may read only its own tasks. */
  get ownOnly(): boolean {
    return !this.has('viewer');
  }

  has(role: Role): boolean {
    return hasRole(this.roles, role);
  }

  /** A name can be given out again, so the uid must be the same too. */
  owns(task: Pick<TaskRecord, 'launcher'> | undefined): boolean {
    return this.roles.includes('launcher') && task?.launcher?.name === this.name && task.launcher.uid === this.uid;
  }

  /** For a task of theirs that has a lasting home. Its sign-ins are not for whoever is given the name later. */
  checkMayUseHome({ id, launcher }: Pick<TaskRecord, 'id' | 'launcher'>): void {
    if (this.has('admin') || launcher?.tokenId === this.tokenId) return;
    throw new Refusal('forbidden', `Task ${id} has the home of an earlier ${this.name}, so only an admin may use it.`);
  }

  maySee(task: Pick<TaskRecord, 'launcher'> | undefined): boolean {
    return !this.ownOnly || this.owns(task);
  }

  /** The same caller under the name that it gave, if it is an admin. Anyone else's choice is ignored. */
  signingAs(name: string | undefined): Caller {
    return name === undefined ? this : new Caller(this, name);
  }

  who(part: 'asked' | 'approver' | 'by'): Who {
    const isOtherPerson = this.grant.tokenHash !== undefined && this.signature !== this.name;
    return { [part]: this.signature, ...(isOtherPerson && { via: this.name }) };
  }
}
