import { MIB } from '../../shared/limits.ts';

/** One request's body, as sent and unpacked. */
export const REQUEST_BYTES = 64 * MIB;
/** The bodies that one task's broker holds at a time. Further requests wait, unread. */
export const HELD_REQUEST_BYTES = 128 * MIB;
/** Parsed, a small value takes some fifty times its bytes. */
export const REQUEST_VALUES = 1_000_000;
/** One event of a stream, or a reply that is not streamed. A larger one is passed on unread, and its usage estimated. */
export const REPLY_PIECE_BYTES = 64 * MIB;
/** How far a reply is read ahead of the task, which could otherwise keep output from being counted by not reading it. */
export const READ_AHEAD_BYTES = 16 * MIB;
/** The text of one reply that is kept until its end. No model writes this much. */
export const TRANSCRIPT_CHARS = 8 * MIB;
export const TRANSCRIPT_PARTS = 10_000;
/** Messages and replies that a broker remembers. One that it has forgotten is recorded again. */
export const REMEMBERED_MESSAGES = 20_000;
/** The latest conversation is kept as text if it is no longer than this. */
export const LATEST_CONVERSATION_CHARS = 4 * MIB;
/** A connection to a service is kept for this long after a call, since a new one costs a TLS handshake. */
export const KEEP_CONNECTION_MS = 30_000;
