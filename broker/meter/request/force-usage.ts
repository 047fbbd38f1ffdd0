import { NO_SECRETS } from '../../../shared/fields.ts';
import { parseJson } from '../../../shared/json/parse.ts';
import { JsonWriter } from '../../../shared/json/write.ts';
import { fold, type Members, membersOf } from '../json.ts';

const without = (members: Members, name: string): Members =>
  Object.fromEntries(Object.entries(members).filter(([written]) => fold(written) !== name));

/** A Chat Completions stream has usage only on request. Gives the body with that request, if the task made none. */
export function forceUsage(plain: Buffer, written: Members, body: Members): Buffer | undefined {
  if (!body.stream || membersOf(written.stream_options).include_usage === true) return undefined;
  if (!Object.keys(written).some((name) => fold(name) === 'streamoptions')) {
    const end = Buffer.from(',"stream_options":{"include_usage":true}}');
    return Buffer.concat([plain.subarray(0, plain.lastIndexOf('}')), end]);
  }
  // Parsed again, so that a number too long for a double, such as a seed, keeps its digits.
  const exact = parseJson(plain.toString()) as Members;
  const options = { ...without(membersOf(exact.stream_options), 'includeusage'), include_usage: true };
  return Buffer.from(new JsonWriter(NO_SECRETS).write({ ...without(exact, 'streamoptions'), stream_options: options }));
}
