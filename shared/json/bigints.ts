// JSON for code that is not the box's own. An id such as 9007199254740993 would become another id as a double, so it is
// a bigint there.
import { parseJson } from './parse.ts';

function numberOf(token: string): number | bigint {
  const double = Number(token);
  const isChanged = /^-?\d+$/.test(token) && Number.isFinite(double) && !Number.isSafeInteger(double);
  return isChanged ? BigInt(token) : double;
}

/** As `JSON.parse`, but a whole number that a double would not give back as it was written is a bigint. */
export function parseWithBigints<T>(text: string): T {
  return parseJson(text, Number.POSITIVE_INFINITY, numberOf) as T;
}

/** As `JSON.stringify`, which throws on a bigint. */
export function stringifyWithBigints(value: unknown): string {
  let mark: string | undefined;
  const json = JSON.stringify(value, (_key, member) => {
    if (typeof member !== 'bigint') return member;
    // It is random, so that no string of the caller's can be taken for a number.
    mark ??= crypto.randomUUID();
    return mark + member;
  });
  return mark === undefined ? json : json.replace(new RegExp(`"${mark}(-?\\d+)"`, 'g'), '$1');
}
