// JSON for code that is not the box's own. An id such as 9007199254740993 would become another id as a double, so it is
// a bigint there.
import { type ExactNumbers, parseJson } from './parse.ts';

/** From here on JSON writes an exponent, so a double that large is a measure and no id. */
const LEAST_WITH_EXPONENT = 1e21;

/** Whether this double may be a whole number that was rounded. */
export const mayBeRounded = (value: number): boolean =>
  Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < LEAST_WITH_EXPONENT;

const AS_BIGINTS: ExactNumbers = {
  // The bound on digits is that of a double. Making a bigint of millions of them would take minutes.
  takes: (token) => /^-?\d{1,309}$/.test(token) && !Number.isSafeInteger(Number(token)),
  revive: BigInt,
};

/** As `JSON.parse`, but a whole number beyond `Number.MAX_SAFE_INTEGER` is a bigint. */
export function parseWithBigints<T>(text: string): T {
  return parseJson(text, Number.POSITIVE_INFINITY, AS_BIGINTS) as T;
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
