// A seed is the user's own instructions, skills and settings for an agent. The command line reads them with the user's
// rights, the core passes them on unread, and `boxlog agent` unpacks them with the task's.

/** Where a task finds it, as JSON in its home. */
export const SEED_FILE = '.boxlog-seed';

/** By path in the home. */
export type Seed = Record<string, { base64: string; executable: boolean }>;
