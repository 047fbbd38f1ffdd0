import type { ComponentChildren } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import type { TaskState } from '../../../../shared/events.ts';
import { NEARLY_FULL } from '../../../../shared/task-standing.ts';
import { pulse } from '../data/pulse.ts';
import type { Resource } from '../data/resource.ts';
import { Store, useStore } from '../data/store.ts';
import { formatShare } from '../format.ts';
import { Icon, type IconName } from './icon.tsx';
import { Text } from './text.tsx';

export type Tone = 'plain' | 'accent' | 'good' | 'warn' | 'bad';

interface Parent {
  children?: ComponentChildren;
}

const PROBLEM_CHARS = 1000;
const FULL = 0.97;

export const STATE_TONES: Record<TaskState, Tone> = {
  queued: 'plain',
  running: 'accent',
  waiting: 'warn',
  done: 'good',
  failed: 'bad',
  undone: 'plain',
};

export function Badge({ tone = 'plain', children }: Parent & { tone?: Tone }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

function StateBadge({ state }: { state: TaskState }) {
  return <span class={`badge state ${STATE_TONES[state]}`}>{state}</span>;
}

/** A task's state at present. The log still calls it running while the kill switch holds it. */
export function TaskBadge({ task: { state } }: { task: { state: TaskState } }) {
  const isFrozen = useStore(pulse).status?.paused && (state === 'running' || state === 'waiting');
  return isFrozen ? <span class="badge state warn">frozen</span> : <StateBadge state={state} />;
}

export function Bar({ share, tone = 'accent' }: { share: number; tone?: Tone }) {
  return (
    <span class={`bar ${tone}`}>
      <span style={{ width: `${Math.min(100, share * 100)}%` }} />
    </span>
  );
}

/** How much of a limit is used, in words and as a bar that changes colour near the end. */
export function Meter(props: { label: string; used: number; limit: number; format(value: number): string }) {
  const { label, used, limit, format } = props;
  const share = used > 0 ? used / limit : 0;
  const tone = share >= FULL ? 'bad' : share >= NEARLY_FULL ? 'warn' : 'accent';
  return (
    // biome-ignore lint/a11y/useSemanticElements: a <meter> cannot show its figures
    <div
      class="meter"
      role="meter"
      aria-label={label}
      aria-valuenow={Math.round(Math.min(1, share) * 100)}
      aria-valuetext={`${format(used)} of ${format(limit)}`}
    >
      <span class="clip">
        {format(used)} <span class="quiet">/ {format(limit)}</span>
      </span>
      <Bar share={share} tone={tone} />
      <span class={`share ${tone === 'accent' ? 'plain' : tone}`}>{formatShare(share)}</span>
    </div>
  );
}

export const pageTitle = new Store({ text: '' });

/** A page's heading, which also names the browser's tab. */
export function PageHead({ title, lead, children }: Parent & { title: string; lead?: ComponentChildren }) {
  useLayoutEffect(() => pageTitle.update({ text: title }), [title]);
  return (
    <header class="page-head">
      <div>
        <h1>
          <Text>{title}</Text>
        </h1>
        {lead && <div class="lead">{lead}</div>}
      </div>
      <div class="actions">{children}</div>
    </header>
  );
}

export function Card({ title, aside, children }: Parent & { title: string; aside?: ComponentChildren }) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Tabs({
  label,
  tabs,
}: {
  label: string;
  tabs: { name: string; href: string; isOn: boolean; count?: string }[];
}) {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map(({ name, href, isOn, count }) => (
        <a key={name} href={href} aria-current={isOn ? 'page' : undefined}>
          {name} {count && <span class="count">{count}</span>}
        </a>
      ))}
    </nav>
  );
}

/** Named values. One with nothing to show is left out. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(of).map(([name, value]) => value && [<dt key={name}>{name}</dt>, <dd key="value">{value}</dd>])}
    </dl>
  );
}

export function Empty({ icon, title, children }: Parent & { icon: IconName; title: string }) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

export function Notice({ tone, children, action }: Parent & { tone: Tone; action?: ComponentChildren }) {
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      <Icon name={tone === 'good' ? 'check' : 'warning'} />
      <p>{children}</p>
      {action}
    </div>
  );
}

export function Problem({ error, children }: Parent & { error: string | undefined }) {
  if (error === undefined) return null;
  return (
    <Notice tone="bad">
      <Text limit={PROBLEM_CHARS}>{error}</Text> {children}
    </Notice>
  );
}

export function Loading() {
  return (
    <div class="loading" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

/** Says that what follows could not be brought up to date, unless the page already says that it is offline. */
export function Stale({ error }: { error: string | undefined }) {
  const { isOffline } = useStore(pulse);
  return isOffline ? null : <Problem error={error}>This may be out of date; the page keeps trying.</Problem>;
}

/** Its children once the resource is there, and until then why not. */
export function Loaded<Value>(props: { from: Resource<Value>; children(value: Value): ComponentChildren }) {
  const { value, error, isRefused } = props.from;
  if (value !== undefined)
    return (
      <>
        <Stale error={error} />
        {props.children(value)}
      </>
    );
  return error === undefined ? <Loading /> : <Problem error={error}>{!isRefused && 'The page keeps trying.'}</Problem>;
}
