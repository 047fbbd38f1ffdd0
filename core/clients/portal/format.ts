import { coreNow } from './data/clock.ts';

const SECOND_MS = 1000;
const UNITS: [name: string, ms: number][] = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', SECOND_MS],
];

const number = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });
const dollars = new Intl.NumberFormat('en', { style: 'currency', currency: 'USD' });
const clock = new Intl.DateTimeFormat('en', { timeStyle: 'medium', hourCycle: 'h23' });
const calendar = new Intl.DateTimeFormat('en', { dateStyle: 'medium' });

export const formatNumber = (value: number): string => number.format(value);

export const counted = (count: number, noun: string): string =>
  `${formatNumber(count)} ${noun}${count === 1 ? '' : 's'}`;

/** In the viewer's time zone. A log from elsewhere may hold a time that is none. */
function formatWith(format: Intl.DateTimeFormat, at: string | number): string {
  const date = new Date(at);
  return Number.isNaN(date.getTime()) ? '–' : format.format(date);
}

export const formatTime = (at: string | number): string => formatWith(clock, at);
export const formatDay = (at: string): string => formatWith(calendar, at);

const unitOf = (ms: number) => UNITS.find(([, size]) => ms >= size) ?? (['ms', 1] as const);

export function formatDuration(ms: number): string {
  const [name, size] = unitOf(ms);
  const amount = Math.max(0, ms || 0) / size;
  return `${formatNumber(amount < 10 ? amount : Math.floor(amount))} ${name}`;
}

export function formatAge(at: string): string {
  const ms = coreNow() - Date.parse(at);
  return ms < 2 * SECOND_MS ? 'just now' : `${formatDuration(ms - (ms % unitOf(ms)[1]))} ago`;
}

/** To the cent, for a list. An approval shows its amount in full. */
export function formatDollars(cents: number): string {
  return cents > 0 && cents < 0.5 ? '<$0.01' : dollars.format(cents / 100);
}

/** Rounded down, so that 100% means full. A share of nothing has no figure. */
export const formatShare = (share: number): string =>
  Number.isFinite(share) ? `${formatNumber(Math.floor(Number((share * 100).toFixed(6))))}%` : '';

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
