import type { Query } from '../data/api.ts';
import type { Filter } from '../data/feed.ts';
import { seqOf } from '../data/route.ts';
import { EVENT_ICONS } from './event-row.tsx';
import { SearchBox, TimeRange } from './search.tsx';

/** A field for a whole number, which may be typed as the page writes it: 14,308. */
export function JumpBox({ label, onJump }: { label: string; onJump(number: number): void }) {
  const jump = (event: SubmitEvent): void => {
    event.preventDefault();
    const field = (event.target as HTMLFormElement).elements[0] as HTMLInputElement;
    const number = seqOf(field.value);
    if (number !== undefined) onJump(number);
    else field.setCustomValidity('Type a whole number from 1.');
    field.reportValidity();
  };
  return (
    <form class="jump" onSubmit={jump}>
      <input
        aria-label={label}
        placeholder={label}
        inputMode="numeric"
        autocomplete="off"
        onInput={({ currentTarget }) => currentTarget.setCustomValidity('')}
      />
    </form>
  );
}

export function TimelineFilters({ filter, onChange }: { filter: Filter; onChange(changes: Query): void }) {
  const { q, type = '', since, until } = filter;
  return (
    <>
      <SearchBox label="Search events" value={q} onSearch={(q) => onChange({ q })} />
      <select
        aria-label="Event type"
        value={type}
        onChange={({ currentTarget }) => onChange({ type: currentTarget.value })}
      >
        {[...new Set(['', ...Object.keys(EVENT_ICONS), type])].map((name) => (
          <option key={name} value={name}>
            {name || 'All types'}
          </option>
        ))}
      </select>
      <TimeRange since={since} until={until} onPick={(range) => onChange({ ...range })} />
      <JumpBox label="Jump to seq" onJump={(seq) => onChange({ seq })} />
    </>
  );
}
