// What a broker says of a model call, checked before the core acts on it.
import type * as z from 'zod/mini';
import { messageOf } from '../../shared/errors.ts';
import { parseBody } from '../../shared/http/body.ts';
import { KIB } from '../../shared/limits.ts';
import { type CallReport, callReport, type ResultReport, resultReport } from '../../shared/link/model.ts';
import { tooLarge } from '../../shared/sizes.ts';
import { validate } from '../../shared/validate.ts';

/** Twice the content, which leaves room for all the names. */
const REPORT_BYTES = 32 * KIB;

function read<T extends z.ZodMiniType>(schema: T, body: Buffer): z.output<T> {
  if (body.length > REPORT_BYTES) throw tooLarge("The broker's report of a model call", REPORT_BYTES);
  return validate(schema, parseBody(body));
}

/** Throws a Refusal if it can't be read, and the call then never starts. */
export function readCall(body: Buffer): CallReport {
  return read(callReport, body);
}

/** The call has happened, so a report that can't be read ends it all the same, at its worst case. */
export function readResult(body: Buffer): ResultReport {
  try {
    return read(resultReport, body);
  } catch (error) {
    return { status: 0, error: `The broker's report of the reply could not be read. ${messageOf(error)}` };
  }
}
