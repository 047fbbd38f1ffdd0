import type { ChainStatus, Status } from '../../../../shared/admin.ts';
import type { SignedCheckpoint } from '../../../../shared/proofs.ts';
import { save } from '../data/api.ts';
import { useResource } from '../data/resource.ts';
import { useViewer } from '../data/viewer.ts';
import { counted } from '../format.ts';
import { Badge, type Tone } from '../parts/basics.tsx';
import { Icon } from '../parts/icon.tsx';
import { Text } from '../parts/text.tsx';

/** The page asks for a checkpoint no more often than this, because the core writes each new one to its disk. */
const CHECKPOINT_REST_MS = 30_000;

const CHAIN: Record<ChainStatus['state'], [Tone, name: string, meaning: string]> = {
  intact: ['good', 'Chain intact', 'Each line seals the one before.'],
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

function Witnessed() {
  const { value, error } = useResource<SignedCheckpoint>('checkpoint?witnessed=true', { restMs: CHECKPOINT_REST_MS });
  return <p class="quiet">{value ? `A witness has cosigned ${counted(value.size, 'line')}.` : <Text>{error}</Text>}</p>;
}

function Checkpoint({ hasWitness }: { hasWitness: boolean }) {
  const { value, error } = useResource<SignedCheckpoint>('checkpoint', { restMs: CHECKPOINT_REST_MS });
  return (
    <section class="card" aria-label="Checkpoint">
      <div class="line">
        <h2 class="grow">{value ? `Checkpoint of ${counted(value.size, 'line')}` : 'Checkpoint'}</h2>
        {value && (
          <button
            type="button"
            class="button small"
            title="Keep it elsewhere, and check the log against it with: boxlog verify --checkpoint FILE --key KEY"
            onClick={() => save(new Blob([value.checkpoint]), `checkpoint-${value.size}.txt`)}
          >
            Download
          </button>
        )}
      </div>
      <p class={error ? 'quiet' : 'hash mono clip'}>
        <Text>{error ?? value?.root ?? 'Signing…'}</Text>
      </p>
      {hasWitness && <Witnessed />}
    </section>
  );
}

function Readers({ readers }: Pick<Status, 'readers'>) {
  return (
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
  );
}

export function LogHealth({ status: { chain, log, readers } }: { status: Status }) {
  const seesAll = useViewer().has('viewer');
  return (
    <div class="log-health">
      <section class="card" aria-label="Chain">
        <p class="line">
          <ChainBadge chain={chain} />
          <span class="quiet">
            <Text>{`${chain.message ? `${chain.message}. ` : ''}${CHAIN[chain.state][2]}`}</Text>
          </span>
        </p>
        <p
          class="hash mono clip"
          title="The head. Keep it elsewhere, and check the log against it with: boxlog verify --head"
        >
          {log.seq}:{log.hash}
        </p>
      </section>
      {seesAll && <Checkpoint hasWitness={readers.some(({ name }) => name === 'witness')} />}
      {seesAll && <Readers readers={readers} />}
    </div>
  );
}
