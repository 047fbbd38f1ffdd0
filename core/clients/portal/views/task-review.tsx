import type { ComponentChildren } from 'preact';
import type { Task } from '../../../../shared/events.ts';
import type { Ranking, Review } from '../../../../shared/review.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { formatCents } from '../../../../shared/text.ts';
import { taskPath } from '../data/api.ts';
import { useResource } from '../data/resource.ts';
import { taskLink } from '../data/route.ts';
import { formatNumber } from '../format.ts';
import { Card, Loaded, Notice } from '../parts/basics.tsx';
import { Text } from '../parts/text.tsx';

const REST_MS = 3000;
const MOST_ROWS = 5;
const WARNING_CHARS = 600;

interface RankedProps<Sums> {
  title: string;
  id: string;
  /** The type of the events that its rows sum up. */
  type: string;
  ranking: Ranking<Sums>;
  children(sums: Sums): ComponentChildren;
}

function Ranked<Sums>({ title, id, type, ranking: { rows, others }, children }: RankedProps<Sums>) {
  if (rows.length === 0) return null;
  return (
    <>
      <h3>{title}</h3>
      <ul class="shares ranked">
        {rows.slice(0, MOST_ROWS).map((row) => (
          <li key={row.name}>
            <a class="clip" href={taskLink(id, { type, q: row.name.replace(/…$|^\(none\)$/, '') })}>
              <Text isCode>{row.name}</Text>
            </a>
            <span>{children(row)}</span>
          </li>
        ))}
        {rows.length > MOST_ROWS && (
          <li>
            <a href={taskLink(id, { type })}>and {others ? 'many' : rows.length - MOST_ROWS} more</a>
          </li>
        )}
      </ul>
    </>
  );
}

/** The sums that `boxlog show` prints, of what the box saw for itself. */
export function TaskReview({ task: { id, record }, eventCount }: { task: Task; eventCount: number }) {
  const review = useResource<Review>(taskPath(id, '/review'), { version: eventCount, restMs: REST_MS });
  const times = ({ count }: { count: number }) => `× ${formatNumber(count)}`;
  return (
    <Card title="Seen by the box">
      <div class="body">
        <Loaded from={review}>
          {({ costs: { metered }, programs, hosts, blocked, warnings }) => (
            <>
              {warnings.map((warning) => (
                <Notice key={warning} tone="warn">
                  <Text limit={WARNING_CHARS}>{warning}</Text>
                </Notice>
              ))}
              <Ranked title="Models" id={id} type="cost" ranking={metered}>
                {({ cents, estimated }) => `${estimated > 0 ? 'about ' : ''}${formatCents(cents)}`}
              </Ranked>
              <Ranked title="Blocked" id={id} type="net.blocked" ranking={blocked}>
                {times}
              </Ranked>
              <Ranked title="Hosts reached" id={id} type="net.traffic" ranking={hosts}>
                {({ sentBytes }) => `${formatSize(sentBytes)} sent`}
              </Ranked>
              <Ranked title="Programs" id={id} type="exec" ranking={programs}>
                {times}
              </Ranked>
              {[metered, programs, hosts, blocked].every(({ rows }) => rows.length === 0) && (
                <p class="quiet">No model calls, programs or hosts are on record.</p>
              )}
              {record?.programs === false && <p class="quiet aside">This task's programs are not recorded.</p>}
            </>
          )}
        </Loaded>
      </div>
    </Card>
  );
}
