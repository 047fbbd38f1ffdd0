// A stored line is a head, the event's own fields, and a tail. The core builds it for the log, and a broker builds the
// same text to answer its worker.

export const FIRST_PREV = '0'.repeat(64);

/** `type` and `task` are the core's own words, so they need no escaping. */
export function lineHead(seq: number, at: string, type: string, task: string | undefined): string {
  return `{"seq":${seq},"at":"${at}","type":"${type}",${task === undefined ? '' : `"task":${JSON.stringify(task)},`}`;
}

export function lineTail(prev: string): string {
  return `,"prev":"${prev}"}`;
}

/** A line is charged before its `seq` is known, so every `seq` is charged as if it had ten digits. */
const CHARGED_ENVELOPE_BYTES = `${lineHead(1e9, new Date(0).toISOString(), '', '')}${lineTail(FIRST_PREV)}\n`.length;

/** What a line costs against its task's quota, beyond the bytes of its own fields. */
export function envelopeBytes(type: string, task: string): number {
  return CHARGED_ENVELOPE_BYTES + type.length + task.length;
}
