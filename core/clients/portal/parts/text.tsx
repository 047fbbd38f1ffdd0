import { CREDENTIAL_MASK, MASK } from '../../../../shared/scrub/spans.ts';
import { DISGUISING, spellOut, visible } from '../../../../shared/text.ts';

const LINE_CHARS = 300;
const MOST_MARKS = 200;

/** Splitting at it leaves the masks at the odd places. */
const MASKS = new RegExp(`(${[MASK, CREDENTIAL_MASK].map((mask) => `\\${mask}`).join('|')})`);

function marked(text: string) {
  const parts = text.split(MASKS);
  const mark = (mask: string) => (
    <mark class="secret" title="The box hides each secret behind these words">
      {mask}
    </mark>
  );
  return [
    ...parts.slice(0, 2 * MOST_MARKS).map((part, index) => (index % 2 === 1 ? mark(part) : part)),
    parts.slice(2 * MOST_MARKS).join(''),
  ];
}

/** Untrusted text on one line: nothing in it is invisible, or changes the direction of what stands around it. */
export function Text({ children, limit = LINE_CHARS }: { children: unknown; limit?: number }) {
  const text = typeof children === 'string' ? children : (JSON.stringify(children) ?? '');
  return <bdi dir="ltr">{marked(visible(text.length > limit ? `${text.slice(0, limit)}…` : text))}</bdi>;
}

/** As `visible`, but line breaks and tabs stay. */
export function visibleLines(text: string): string {
  return text.replace(DISGUISING, (char) => (char === '\n' || char === '\t' ? char : spellOut(char)));
}

/** Untrusted text of many lines, whole. The caller bounds its length. */
export function Block({ children }: { children: string }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <pre class="block" tabIndex={0}>
      {marked(visibleLines(children))}
    </pre>
  );
}
