import { useState } from 'preact/hooks';
import { SEARCH_CHARS } from '../../../../shared/history.ts';
import { DAY_MS, parseWhen } from '../../../../shared/when.ts';
import { coreNow } from '../data/clock.ts';
import { Icon } from './icon.tsx';

const MINUTE_MS = 60_000;

const RECENT: Record<string, number> = {
  'Last 15 minutes': 15 * MINUTE_MS,
  'Last hour': 60 * MINUTE_MS,
  'Last 24 hours': DAY_MS,
  'Last 7 days': 7 * DAY_MS,
};
const ANY_TIME = 'Any time';
const BETWEEN = 'Between…';

/** What is being typed into a field. It gives way when the address brings another value, as Back does. */
function useDraft(value = ''): [string, (event: { currentTarget: HTMLInputElement }) => void] {
  const [draft, setDraft] = useState({ over: value, text: value });
  if (draft.over !== value) setDraft({ over: value, text: value });
  return [
    draft.over === value ? draft.text : value,
    ({ currentTarget }) => setDraft({ over: value, text: currentTarget.value }),
  ];
}

/** Searches on Enter, since a search may read the whole log. Emptying it ends the search at once. */
export function SearchBox({ label, value, onSearch }: { label: string; value?: string; onSearch(q: string): void }) {
  const [text, type] = useDraft(value);
  return (
    <form
      class="search"
      onSubmit={(event) => {
        event.preventDefault();
        onSearch(text.trim());
      }}
    >
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        maxLength={SEARCH_CHARS}
        spellcheck={false}
        value={text}
        onInput={(event) => {
          type(event);
          if (value && event.currentTarget.value === '') onSearch('');
        }}
      />
    </form>
  );
}

/** A moment as a date field spells it: in the browser's time zone, to the minute. */
function asLocal(when: string | undefined): string {
  const time = parseWhen(when ?? '', coreNow());
  if (time === undefined) return '';
  return new Date(time - new Date(time).getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, 16);
}

function Moment({ label, value, onPick }: { label: string; value?: string; onPick(when?: string): void }) {
  const [text, type] = useDraft(asLocal(value));
  const pick = ({ currentTarget: field }: { currentTarget: HTMLInputElement }): void => {
    // A year passes through 0002 and 0020 while it is typed.
    if (field.validity.valid) onPick(field.value ? new Date(field.value).toISOString() : undefined);
  };
  return (
    <label class="moment">
      {label}
      <input
        type="datetime-local"
        min="1970-01-02T00:00"
        max="9999-01-01T00:00"
        value={text}
        onInput={type}
        onChange={pick}
      />
    </label>
  );
}

interface Range {
  since?: string;
  until?: string;
}

/** Picks two moments. "Last hour" becomes a fixed one, so that the address shows the same lines tomorrow. */
export function TimeRange({ since, until, onPick }: Range & { onPick(range: Range): void }) {
  const [isAsked, setAsked] = useState(false);
  const isOpen = isAsked || Boolean(since || until);
  const choose = ({ currentTarget: { value } }: { currentTarget: HTMLSelectElement }): void => {
    setAsked(value === BETWEEN);
    if (value === BETWEEN) return;
    const spanMs = RECENT[value];
    const start = spanMs && Math.floor((coreNow() - spanMs) / MINUTE_MS) * MINUTE_MS;
    onPick({ since: start ? new Date(start).toISOString() : undefined, until: undefined });
  };
  return (
    <>
      <select aria-label="Time range" value={isOpen ? BETWEEN : ANY_TIME} onChange={choose}>
        {[ANY_TIME, ...Object.keys(RECENT), BETWEEN].map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      {isOpen && (
        <div class="range" onInput={() => setAsked(true)}>
          <Moment label="From" value={since} onPick={(picked) => onPick({ since: picked, until })} />
          <Moment label="Until" value={until} onPick={(picked) => onPick({ since, until: picked })} />
        </div>
      )}
    </>
  );
}
