export const KIB = 1024;
export const MIB = 1024 * KIB;
export const GIB = 1024 * MIB;

/** The request body of one step, question or cost, unless the task's spec says otherwise. */
export const STEP_BYTES = 64 * KIB;
/** The request body of a call, a report or a batch of steps; also the largest tool output that is kept. */
export const LARGE_BODY_BYTES = 10 * MIB;
/** The stored bytes of all lines that one task's requests cause, unless its spec says otherwise. */
export const TOTAL_BYTES = 20 * MIB;
export const BATCH_STEPS = 1000;
export const JSON_DEPTH = 128;
/** The objects, arrays and members of objects in the inputs of one task's tools that the core holds at once. */
export const CALL_INPUT_PARTS = 500_000;
export const KEY_CHARS = 200;
export const ERROR_CHARS = 300;
export const PENDING_APPROVALS = 100;
export const RUNNING_TOOLS = 8;
/** The most paths in a spec's `toolchains`. */
export const TOOLCHAIN_PATHS = 1024;
export const BUDGET_CENTS = 100;
export const MODEL_BUDGET_CENTS = 1000;

/** Shorter values would match ordinary text. */
export const SECRET_MIN_CHARS = 8;
/** The passwords that are hidden in one program's arguments by their place alone, and their characters in all. */
export const ARGUMENT_PASSWORDS = 8;
export const ARGUMENT_PASSWORD_CHARS = KIB;
export const ADMIN_BODY_BYTES = MIB;
/** `sun_path` holds 108 bytes with its terminating zero, and Node cuts a longer path silently. */
export const SOCKET_PATH_BYTES = 107;

/** What one broker holds open for its worker. */
export const BROKER_CONNECTIONS = 256;
export const BROKER_REQUESTS = 1024;
export const BROKER_BODY_BYTES = 32 * MIB;
export const BROKER_BACKLOG_BYTES = 128 * MIB;
/** The lines of one stream that are parsed and not yet answered. */
export const STREAM_LINES = 256;
/** While a worker has left this much of its answers unread, a stream that it is behind on is read no further. */
export const STREAM_BACKLOG_BYTES = 8 * MIB;
export const REQUEST_TIMEOUT_MS = 30_000;
export const IDLE_TIMEOUT_MS = 60_000;
/** How much of a refused body is read and thrown away, so that a client that is still sending sees the refusal. */
export const DISCARD_BYTES = 2 * GIB;

/** What one fsync covers. A larger append goes alone. */
export const COMMIT_BYTES = MIB;
/** Once this much of one task waits for the disk, the core leaves the rest in the broker's socket. */
export const LINK_WINDOW_BYTES = 48 * KIB;
/** A body can grow on its way to the log: a mask is longer than a short secret, an escape than its character. */
export const FRAME_BYTES = 64 * MIB;
/** The head of a frame that the core receives. */
export const FRAME_HEAD_BYTES = 2 * MIB;
/** A larger body of a call, or of a keyed event, stays in the broker until the core asks for it: a retry needs none. */
export const CALL_AT_ONCE_BYTES = 8 * KIB;
export const EVENT_AT_ONCE_BYTES = 128 * KIB;
/** The core sends a larger reply in parts, each once the broker has taken the one before. */
export const REPLY_PART_BYTES = 64 * KIB;

export const TASK_DISK_BYTES = 5 * GIB;
export const TASK_MEMORY_BYTES = 2 * GIB;
export const TASK_PROCESSES = 512;
