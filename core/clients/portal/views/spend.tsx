import type { ComponentChildren } from 'preact';
import { type CostGroup, type CostRow, NO_KEY } from '../../../../shared/history.ts';
import { DAY_MS, dayOf } from '../../../../shared/when.ts';
import { withQuery } from '../data/api.ts';
import { pulse } from '../data/pulse.ts';
import { type Resource, useResource } from '../data/resource.ts';
import { type Route, spendLink, tasksLink } from '../data/route.ts';
import { useStore } from '../data/store.ts';
import { formatDollars, formatNumber, formatShare, sum } from '../format.ts';
import { Bar, Card, Empty, Loaded, Loading, PageHead, Tabs } from '../parts/basics.tsx';
import { DayChart } from '../parts/day-chart.tsx';
import { Text } from '../parts/text.tsx';

const REST_MS = 5000;
const SHOWN_ROWS = 12;
const USUAL_DAYS = 30;
const PERIODS: [name: string, days: number][] = [
  ['Today', 1],
  ['7 days', 7],
  ['30 days', USUAL_DAYS],
  ['90 days', 90],
  ['A year', 365],
];

/** Each range begins with a UTC day, so the core answers from its daily sums and reads no line of the log. */
function useCosts(by: CostGroup, since: string): Resource<CostRow[]> {
  return useResource(withQuery('cost', { by, since }), { restMs: REST_MS });
}

interface SharesProps {
  by: CostGroup;
  since: string;
  /** What to call the money that has no such key. */
  rest: string;
  linkTo?(key: string): string;
}

function Shares({ by, since, rest, linkTo }: SharesProps) {
  const costs = useCosts(by, since);
  const total = sum(costs.value?.map(({ cents }) => cents) ?? []);
  const nameOf = (key: string) => {
    if (key === NO_KEY) return <span class="quiet">{rest}</span>;
    const name = <Text>{key}</Text>;
    return linkTo ? <a href={linkTo(key)}>{name}</a> : name;
  };
  const row = (key: string, name: ComponentChildren, cents: number) => (
    <li key={key}>
      <span class="name">{name}</span>
      <strong>{formatDollars(cents)}</strong>
      <span class="quiet">{formatShare(cents / total)}</span>
      <Bar share={cents / total} />
    </li>
  );
  return (
    <Card title={`By ${by}`}>
      <Loaded from={costs}>
        {(rows) => {
          const others = rows.slice(SHOWN_ROWS).map(({ cents }) => cents);
          return (
            <ol class="body spenders">
              {rows.slice(0, SHOWN_ROWS).map(({ key, cents }) => row(key, nameOf(key), cents))}
              {others.length > 0 && row('', <span class="quiet">{formatNumber(others.length)} more</span>, sum(others))}
            </ol>
          );
        }}
      </Loaded>
    </Card>
  );
}

function Period({ days, today }: { days: number; today: number }) {
  const dates = Array.from({ length: days }, (_, index) => dayOf(today - (days - 1 - index) * DAY_MS));
  const since = dates[0] as string;
  return (
    <Loaded from={useCosts('day', since)}>
      {(rows) =>
        rows.length === 0 ? (
          <div class="card">
            <Empty icon="cost" title="Nothing was spent in this time">
              Metered calls to models, tools that cost money and the costs that tasks log all show here.
            </Empty>
          </div>
        ) : (
          <>
            <DayChart dates={dates} rows={rows} />
            <div class="spend">
              <Shares by="model" since={since} rest="Not on a model" />
              <Shares
                by="person"
                since={since}
                rest="No person asked"
                linkTo={(person) => tasksLink({ person, sort: 'cost' })}
              />
              <Shares by="tool" since={since} rest="Not through a tool" />
            </div>
          </>
        )
      }
    </Loaded>
  );
}

export function SpendView({ query }: Pick<Route, 'query'>) {
  const { heardAt, me } = useStore(pulse);
  const days = PERIODS.find(([, count]) => String(count) === query.days)?.[1] ?? USUAL_DAYS;
  const tabs = PERIODS.map(([name, count]) => ({ name, href: spendLink({ days: count }), isOn: count === days }));
  return (
    <>
      <PageHead title="Spend" lead={`What ${me?.ownOnly ? 'your' : 'all'} tasks cost, in days of UTC`}>
        <a class="button" href={tasksLink({ sort: 'cost' })}>
          Costliest tasks
        </a>
      </PageHead>
      <Tabs label="Periods" tabs={tabs} />
      {heardAt === undefined ? <Loading /> : <Period days={days} today={heardAt} />}
    </>
  );
}
