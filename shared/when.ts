export const WHEN_HELP =
  'a date (2027-01-31), a time (14:30 or 2027-01-31T14:30:00+01:00), today, yesterday, or how long ago (90s, 2h, 30d)';

export const DAY_MS = 86_400_000;
const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS, w: 7 * DAY_MS };
const DAYS_AGO: Record<string, number> = { today: 0, yesterday: 1 };

const AGO = /^(\d{1,9}(?:\.\d+)?) ?([smhdw])(?: ago)?$/;
/** A `+` that was not escaped in a URL arrives as a space. */
const MOMENT = /^(\d{4}-\d\d-\d\d)?(?:(?:^|[t ])(\d\d?):(\d\d)(:\d\d(?:\.\d+)?)? ?(?:z|utc|([-+ ])(\d\d):?(\d\d)?)?)?$/;

/** The UTC day of a time in milliseconds, as `2027-01-31`. */
export const dayOf = (time: number): string => new Date(time).toISOString().slice(0, 10);

/** Milliseconds since 1970; undefined if the text is none of WHEN_HELP. Without a zone it is UTC, as the log's times are. */
export function parseWhen(given: string, now = Date.now()): number | undefined {
  const text = given.trim().toLowerCase();
  if (Object.hasOwn(DAYS_AGO, text)) return Date.parse(dayOf(now - (DAYS_AGO[text] as number) * DAY_MS));
  const [, amount, unit = ''] = AGO.exec(text) ?? [];
  if (amount) return Math.max(0, Math.round(now - Number(amount) * (UNIT_MS[unit] as number)));
  const found = text === '' ? null : MOMENT.exec(text);
  if (!found) return undefined;
  const [, day = dayOf(now), hour = '0', minute = '00', second = ':00', sign, zoneHour, zoneMinute = '00'] = found;
  const zone = sign ? `${sign === '-' ? '-' : '+'}${zoneHour}:${zoneMinute}` : 'Z';
  const time = Date.parse(`${day}T${hour.padStart(2, '0')}:${minute}${second}${zone}`);
  // Date.parse takes the 30th of February for a day in March.
  return Number.isNaN(time) || dayOf(Date.parse(day)) !== day ? undefined : time;
}
