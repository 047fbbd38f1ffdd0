// What the log says about a task's files.

export interface Change {
  path: string;
  change: 'added' | 'modified' | 'deleted';
}

export type KeepResult = 'pending' | 'kept' | 'conflict' | 'reverted';

export interface FileEvents {
  keep: { result: KeepResult; changes?: Change[]; conflicts?: string[] };
}
