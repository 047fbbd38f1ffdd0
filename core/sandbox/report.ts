import { messageOf } from '../../shared/errors.ts';

/** For a failure that changes no task's outcome: tells whoever runs the core. */
export const report = (what: string) => (error: unknown) => console.error(`boxlog: ${what} (${messageOf(error)}).`);
