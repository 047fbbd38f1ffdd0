import type { ChainStatus, Status } from '../../../../shared/admin.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { visible } from '../../../../shared/text.ts';
import { pulse } from '../data/pulse.ts';
import { go, logLink, type Route } from '../data/route.ts';
import { useStore } from '../data/store.ts';
import { counted } from '../format.ts';
import { Badge, PageHead, type Tone } from '../parts/basics.tsx';
import { Icon } from '../parts/icon.tsx';
import { useTasks } from '../parts/task-table.tsx';
import { Text } from '../parts/text.tsx';
import { Timeline } from '../parts/timeline.tsx';

const SUGGESTED_TASKS = 20;

const CHAIN: Record<ChainStatus['state'], [Tone, name: string, meaning: string]> = {
  intact: ['good', 'Chain intact', 'Each line carries the hash of the one before.'],
  checking: ['accent', 'Checking the chain', 'The older lines are being checked in the background.'],
  unchecked: ['warn', 'Chain unchecked', 'The older lines could not be checked. Run: boxlog verify'],
  damaged: ['bad', 'Chain damaged', 'Restore a backup, or accept the damage.'],
  accepted: ['warn', 'Damage accepted', 'An admin chose to go on.'],
};

export function ChainBadge({ chain }: { chain: ChainStatus }) {
  const [tone, name] = CHAIN[chain.state];
  return (
    <Badge tone={tone}>
      <Icon name={tone === 'good' ? 'shield' : 'warning'} /> {name}
    </Badge>
  );
}

function Health({ status: { chain, log, readers } }: { status: Status }) {
  return (
    <div class="health">
      <section class="card" aria-label="Chain">
        <p class="line">
          <ChainBadge chain={chain} />
          <span class="quiet">
            <Text>{`${chain.message ? `${chain.message}. ` : ''}${CHAIN[chain.state][2]}`}</Text>
          </span>
        </p>
        <p
          class="head mono clip"
          title="The head. Keep it elsewhere, and check the log against it with: boxlog verify --head"
        >
          {log.seq}:{log.hash}
        </p>
      </section>
      <section class="card" aria-label="Readers">
        <h2>Readers</h2>
        {readers.length === 0 && (
          <p class="quiet">
            None. To ship the log elsewhere, see <code>boxlog apps</code>
          </p>
        )}
        {readers.map(({ name, lagEvents, error }) => (
          <p key={name} class="line">
            <Text>{name}</Text>{' '}
            <Badge tone={error ? 'bad' : lagEvents > 0 ? 'accent' : 'good'}>
              {lagEvents > 0 ? `${counted(lagEvents, 'event')} behind` : 'up to date'}
            </Badge>{' '}
            <span class="quiet">
              <Text>{error}</Text>
            </span>
          </p>
        ))}
      </section>
    </div>
  );
}

export function LogView({ query }: Pick<Route, 'query'>) {
  const { status } = useStore(pulse);
  const suggested = useTasks({ last: SUGGESTED_TASKS }).value ?? [];
  return (
    <>
      <PageHead title="Log" lead={status && `${counted(status.log.seq, 'event')} · ${formatSize(status.log.bytes)}`} />
      {status && <Health status={status} />}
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
