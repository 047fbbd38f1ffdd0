import { hash, randomInt } from 'node:crypto';

const ID_CHARS = '0123456789abcdefghijklmnopqrstuvwxyz';
export const ID_LENGTH = 11;

/** Above what login accounts, subordinate ids and systemd's containers use, and below where ids turn negative. */
const FIRST_UID = 0x7000_0000;
const UID_PAIRS = 2 ** 26;
export const TASK_UIDS = { first: FIRST_UID, last: FIRST_UID + 2 * UID_PAIRS - 1 };

export interface Uids {
  task: number;
  broker: number;
}

/**
 * Uids follow from the id, so a resumed task gets the same ones with nothing stored, and boxes that share a machine
 * need not agree on ranges. No system user is made.
 */
export function uidsOf(id: string): Uids {
  const task = FIRST_UID + 2 * (hash('sha256', id, 'buffer').readUInt32LE() % UID_PAIRS);
  return { task, broker: task + 1 };
}

export function isTaskUid(uid: number): boolean {
  return uid >= TASK_UIDS.first && uid <= TASK_UIDS.last;
}

export function newTaskId(isTaken: (id: string) => boolean): string {
  for (;;) {
    const id = `t${Array.from({ length: ID_LENGTH - 1 }, () => ID_CHARS[randomInt(ID_CHARS.length)]).join('')}`;
    if (!isTaken(id)) return id;
  }
}
