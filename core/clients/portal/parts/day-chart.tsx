import { useState } from 'preact/hooks';
import type { CostRow } from '../../../../shared/history.ts';
import { formatDollars, sum } from '../format.ts';

const calendar = new Intl.DateTimeFormat('en', { month: 'short', day: 'numeric', year: 'numeric', timeZone: 'UTC' });
const dayName = (date: string): string => calendar.format(new Date(date));

/** What was spent on each of these UTC dates, of which the last is today. Pointing at a bar reads it off. */
export function DayChart({ dates, rows }: { dates: string[]; rows: CostRow[] }) {
  const [pointed, setPointed] = useState<string>();
  const spent = new Map(rows.map(({ key, cents }) => [key, cents]));
  const centsOn = (date: string): number => spent.get(date) ?? 0;
  const [total, peak] = [sum([...spent.values()]), Math.max(...spent.values())];
  const [first = '', today = ''] = [dates[0], dates.at(-1)];
  const figures: [name: string, cents: number][] = [
    ['In all', total],
    ['A day, on average', total / dates.length],
    ['Costliest day', peak],
    [pointed ? dayName(pointed) : 'Today', centsOn(pointed ?? today)],
  ];
  return (
    <section class="card days accent" aria-label="By day">
      <dl>
        {figures.slice(0, dates.length > 1 ? undefined : 1).map(([name, cents]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{formatDollars(cents)}</dd>
          </div>
        ))}
      </dl>
      {dates.length > 1 && (
        <>
          <ol onPointerLeave={() => setPointed(undefined)}>
            {dates.map((date) => (
              <li
                key={date}
                aria-label={`${dayName(date)}: ${formatDollars(centsOn(date))}`}
                onPointerEnter={() => setPointed(date)}
              >
                {centsOn(date) > 0 && <span style={{ height: `${(100 * centsOn(date)) / peak}%` }} />}
              </li>
            ))}
          </ol>
          <footer>
            <span>{dayName(first)}</span>
            <span>{dayName(today)}</span>
          </footer>
        </>
      )}
    </section>
  );
}
