import { type ComponentChildren, createContext } from 'preact';
import { useContext, useState } from 'preact/hooks';
import { CREDENTIAL_MASK, MASK } from '../../../../shared/scrub/spans.ts';
import { DISGUISING, spellOut, visible } from '../../../../shared/text.ts';

const LINE_CHARS = 300;
const MOST_MARKS = 200;
const FOLDED_LINES = 8;
const FOLDED_CHARS = 700;
/** So many lines of one text get a direction of their own. */
const DIRECTED_LINES = 2000;

const MASKS = [MASK, CREDENTIAL_MASK];
const RIGHT_TO_LEFT = /[\p{sc=Hebrew}\p{sc=Arabic}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;

/** The text that a search is for. It is marked wherever it stands. */
export const Sought = createContext<string | undefined>(undefined);

const literal = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

function marked(text: string, sought?: string): ComponentChildren {
  // Splitting leaves what is to be marked at the odd places.
  const parts = text.split(new RegExp(`(${[...MASKS, ...(sought ? [sought] : [])].map(literal).join('|')})`, 'i'));
  const mark = (part: string) =>
    MASKS.includes(part) ? (
      <mark class="secret" title="The box hides each secret behind these words">
        {part}
      </mark>
    ) : part.toLowerCase() === sought?.toLowerCase() ? (
      <mark class="found">{part}</mark>
    ) : (
      part
    );
  return [
    ...parts.slice(0, 2 * MOST_MARKS).map((part, index) => (index % 2 === 1 ? mark(part) : part)),
    parts.slice(2 * MOST_MARKS).join(''),
  ];
}

/** The direction of most of its words. A browser goes by the first letter, which may be that of a file's name. */
function directionOf(text: string): 'ltr' | 'rtl' {
  if (!RIGHT_TO_LEFT.test(text) || /^\s*[{[]\s*"/.test(text)) return 'ltr';
  const letters = text.split(/\s+/).flatMap((word) => /\p{L}/u.exec(word)?.[0] ?? []);
  const lead = 2 * letters.filter((letter) => RIGHT_TO_LEFT.test(letter)).length - letters.length;
  return lead > 0 || (lead === 0 && RIGHT_TO_LEFT.test(letters[0] ?? '')) ? 'rtl' : 'ltr';
}

interface TextProps {
  children: unknown;
  limit?: number;
  /** A command, a path or data, which reads from the left whatever its words are. */
  isCode?: boolean;
}

/** Untrusted text on one line: nothing in it is invisible, or changes the direction of what stands around it. */
export function Text({ children, limit = LINE_CHARS, isCode = typeof children !== 'string' }: TextProps) {
  const whole = typeof children === 'string' ? children : (JSON.stringify(children) ?? '');
  const text = whole.length > limit ? `${whole.slice(0, limit)}…` : whole;
  return <bdi dir={isCode ? 'ltr' : directionOf(text)}>{marked(visible(text), useContext(Sought))}</bdi>;
}

/** For a row that has room for one line of a longer text. */
export const joinLines = (text: string): string => text.trim().replace(/(\r?\n)+/g, ' ↵ ');

/** As `visible`, but line breaks and tabs stay. */
function visibleLines(text: string): string {
  return text.replace(DISGUISING, (char) => (char === '\n' || char === '\t' ? char : spellOut(char)));
}

/** Untrusted text of any number of lines, each in its own direction. The caller bounds its length. */
export function Lines({ children }: { children: string }) {
  const sought = useContext(Sought);
  const text = visibleLines(children);
  if (!RIGHT_TO_LEFT.test(text)) return <bdi dir="ltr">{marked(text, sought)}</bdi>;
  const lines = text.split('\n');
  const rest = lines.splice(DIRECTED_LINES);
  return (
    <>
      {(rest.length > 0 ? [...lines, rest.join('\n')] : lines).map((line, index) => [
        index > 0 && '\n',
        <bdi key={index} dir={directionOf(line)}>
          {marked(line, sought)}
        </bdi>,
      ])}
    </>
  );
}

export function Block({ children }: { children: string }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <pre class="block" tabIndex={0}>
      <Lines>{children}</Lines>
    </pre>
  );
}

/** What someone wrote or said. Of a long text only the start shows, until it is unfolded. */
export function Prose({ children, limit = Number.POSITIVE_INFINITY }: { children: unknown; limit?: number }) {
  const [isWhole, setWhole] = useState(false);
  const whole = typeof children === 'string' ? children.replaceAll('\r\n', '\n').trim() : JSON.stringify(children);
  const text = whole.length > limit ? `${whole.slice(0, limit)}…` : whole;
  const start = text.slice(0, FOLDED_CHARS).split('\n', FOLDED_LINES).join('\n');
  return (
    <span class="prose">
      <Lines>{isWhole || start === text ? text : `${start.trimEnd()}…`}</Lines>
      {start !== text && (
        <button type="button" class="link" onClick={() => setWhole(!isWhole)}>
          {isWhole ? 'Show less' : 'Show more'}
        </button>
      )}
    </span>
  );
}
