import { formatSize } from '../../../../shared/sizes.ts';
import { visible } from '../../../../shared/text.ts';
import { pulse } from '../data/pulse.ts';
import { go, logLink, type Route } from '../data/route.ts';
import { useStore } from '../data/store.ts';
import { counted } from '../format.ts';
import { PageHead } from '../parts/basics.tsx';
import { useTasks } from '../parts/task-table.tsx';
import { Timeline } from '../parts/timeline.tsx';
import { LogHealth } from './log-health.tsx';

const SUGGESTED_TASKS = 20;

export function LogView({ query }: Pick<Route, 'query'>) {
  const { status } = useStore(pulse);
  const suggested = useTasks({ last: SUGGESTED_TASKS }).value ?? [];
  return (
    <>
      <PageHead title="Log" lead={status && `${counted(status.log.seq, 'event')} · ${formatSize(status.log.bytes)}`} />
      {status && <LogHealth status={status} />}
      <Timeline query={query} link={logLink}>
        <input
          key={query.task}
          aria-label="Task id"
          placeholder="All tasks"
          list="tasks"
          spellcheck={false}
          defaultValue={query.task}
          onChange={({ currentTarget }) => go(logLink({ ...query, seq: undefined, task: currentTarget.value.trim() }))}
        />
        <datalist id="tasks">
          {suggested.toReversed().map(({ id, title }) => (
            <option key={id} value={id} label={visible(String(title))} />
          ))}
        </datalist>
      </Timeline>
    </>
  );
}
