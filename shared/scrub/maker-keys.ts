import type { Span } from './spans.ts';
import { hasWordOf } from './words.ts';

interface Shape {
  /** Each holds one of the signs below. */
  prefixes: string[];
  /** What follows the prefix. If it has a group, only that is the key. */
  rest: RegExp;
  /** The prefix also ends ordinary words, so it counts only at the start of one. */
  startsWord?: true;
}

const each = (start: string, kinds: string, end: string): string[] =>
  kinds.split(' ').map((kind) => start + kind + end);

/**
 * A length is the least that its maker issues, since makers lengthen their keys and no end of one may be left. No
 * pattern can fail after an unbounded run, so a search takes time in step with the text. None has `{n,}`, which V8 runs
 * on a stack that a long run overflows.
 */
const SHAPES: Record<string, Shape[]> = {
  Anthropic: [{ prefixes: ['sk-ant-'], rest: /[a-z]{3,5}\d\d-[\w-]{32}[\w-]*/y }],
  OpenAI: [
    // The look ahead leaves a long name of lower-case words.
    {
      prefixes: each('sk-', 'proj svcacct admin', '-'),
      rest: /(?=[\w-]{0,39}?[A-Z]|\w{40})[\w-]{40}[\w-]*/y,
      startsWord: true,
    },
    { prefixes: ['sk-'], rest: /[a-z\d]{48}(?![a-z\d])/iy, startsWord: true },
  ],
  GitHub: [
    { prefixes: each('gh', 'p o u s r', '_'), rest: /[a-z\d]{36}[a-z\d]*/iy },
    { prefixes: ['ghs_'], rest: /\d{1,20}_eyJ[\w.-]{36}[\w.-]*/y },
    { prefixes: ['github_pat_'], rest: /\w{82}\w*/y },
  ],
  GitLab: [
    {
      prefixes: each('gl', 'pat dt rt rtr cbt ptt ft ffct imt oas soat agent', '-'),
      rest: /[\w-]{20}[\w-]*(?:(?:\.[a-z\d]{2})?\.[a-z\d]{9})?/y,
    },
  ],
  AWS: [
    { prefixes: ['AKIA', 'ASIA', 'ABIA', 'ACCA'], rest: /[A-Z\d]{16}(?![A-Za-z\d])/y, startsWord: true },
    // The secret half has no prefix of its own, but stands after its name.
    {
      prefixes: ['secret_access_key', 'SECRET_ACCESS_KEY', 'ecretAccessKey'],
      rest: /["' :=]{1,8}([a-z\d+/]{40}[a-z\d+/]*)/iy,
    },
  ],
  Google: [
    { prefixes: ['AIza'], rest: /[\w-]{35}(?![\w-])/y, startsWord: true },
    { prefixes: ['GOCSPX-'], rest: /[\w-]{28}[\w-]*/y },
    { prefixes: ['ya29.'], rest: /[\w.-]{50}[\w.-]*/y },
  ],
  Slack: [
    { prefixes: [...each('xox', 'a b e o p r s', '-'), 'xapp-'], rest: /\d[a-z\d-]{20}[a-z\d-]*/iy },
    { prefixes: each('hooks.slack.com/', 'services workflows triggers', '/'), rest: /([a-z\d/]{43}[a-z\d/]*)/iy },
  ],
  Stripe: [
    { prefixes: ['sk_live_', 'rk_live_', 'sk_test_', 'rk_test_'], rest: /[a-z\d]{24}[a-z\d]*/iy, startsWord: true },
    { prefixes: ['whsec_'], rest: /[a-z\d+/]{32}[a-z\d+/]*={0,2}/iy },
  ],
  boxlog: [
    { prefixes: ['boxlog_'], rest: /[a-f\d]{64}/y },
    { prefixes: ['boxlog-sign-in.'], rest: /[\w-]{1,1000}\.[a-f\d]{64}/y },
  ],
  npm: [{ prefixes: ['npm_'], rest: /[a-z\d]{36}[a-z\d]*/iy, startsWord: true }],
};

const SHORTEST_KEY_CHARS = 20;
/** Of those filed under the dot, which prose is full of. */
const SHORTEST_DOTTED_CHARS = 55;
/** A terminal's colour code ends in a letter, but is no part of the word after it. */
const WORD_START = /(?<![A-Za-z\d])|(?<=\[[\d;]{0,20}[mK])/y;

/**
 * The text is searched for these four characters, which is ten times quicker than for a pattern. Each prefix is filed
 * under its first sign and that sign's neighbour, on the `side` given here.
 */
const SIGNS = Object.entries({ _: -1, '-': -1, '.': -1, A: 1 }).map(([sign, side]) => {
  const byNeighbour = Array.from({ length: 128 }, (): (Shape & { prefix: string; signAt: number })[] => []);
  for (const shape of Object.values(SHAPES).flat()) {
    for (const prefix of shape.prefixes) {
      const signAt = prefix.search(/[_.A-]/);
      if (prefix[signAt] === sign) byNeighbour[prefix.charCodeAt(signAt + side)]?.push({ ...shape, prefix, signAt });
    }
  }
  return { sign, side, byNeighbour };
});

function keyAt(
  text: string,
  start: number,
  { prefix, rest, startsWord }: Shape & { prefix: string },
): Span | undefined {
  if (start < 0 || text.charCodeAt(start) !== prefix.charCodeAt(0) || !text.startsWith(prefix, start)) return undefined;
  WORD_START.lastIndex = start;
  if (startsWord && !WORD_START.test(text)) return undefined;
  rest.lastIndex = start + prefix.length;
  const match = rest.exec(text);
  return match ? [match[1] ? rest.lastIndex - match[1].length : start, rest.lastIndex, true] : undefined;
}

/** Finds keys by their makers' prefixes and lengths. */
export function findMakerKeys(text: string, found: Span[]): void {
  if (text.length < SHORTEST_KEY_CHARS) return;
  for (const { sign, side, byNeighbour } of SIGNS) {
    if (sign === '.' && !hasWordOf(text, SHORTEST_DOTTED_CHARS)) continue;
    for (
      let at = text.indexOf(sign, side < 0 ? 1 : 0);
      at !== -1 && at + 1 < text.length;
      at = text.indexOf(sign, at + 1)
    ) {
      const neighbour = text.charCodeAt(at + side);
      if (neighbour >= byNeighbour.length) continue;
      for (const shape of byNeighbour[neighbour] ?? []) {
        const key = keyAt(text, at - shape.signAt, shape);
        if (!key) continue;
        found.push(key);
        at = key[1] - 1;
        break;
      }
    }
  }
}

/** In lower case these prefixes also start ordinary names. AWS writes its ids in base32, which lacks four digits. */
const WORDS = /^(?:asia|abia|acca|sk-)[a-z-]+$|^(?:asia|abia|acca).*[0189]/;
let anyCase: RegExp[] | undefined;

/** For a host's name, which has lost its capitals. It is too slow for all text. */
export function findMakerKeysInAnyCase(text: string, found: Span[]): void {
  anyCase ??= Object.values(SHAPES)
    .flat()
    .map(({ prefixes, rest, startsWord }) => {
      const starts = prefixes.join('|').replaceAll('.', '\\.');
      return new RegExp(`${startsWord ? `(?:${WORD_START.source})` : ''}(?:${starts})${rest.source}`, 'gi');
    });
  for (const pattern of anyCase) {
    for (const { 0: whole, 1: key = whole, index } of text.matchAll(pattern)) {
      if (!WORDS.test(whole)) found.push([index + whole.length - key.length, index + whole.length, true]);
    }
  }
}
