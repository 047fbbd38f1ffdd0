import type { Span } from './spans.ts';

/** A short prefix also ends ordinary words, so it counts only at the start of one, or after a terminal's colour code. */
const WORD_START = String.raw`(?:(?<![A-Za-z0-9])|(?<=\[[\d;]{0,20}[mK]))`;
const WORD_END = '(?![A-Za-z0-9])';

/** The prefix comes first and is then looked back over, since a pattern that starts with letters is found far sooner. */
const word = (prefix: string): string => `${prefix}(?<=${WORD_START}${prefix})`;

/**
 * A length is the least that its maker issues, since makers lengthen their keys and no end of one may be left.
 * No pattern can fail after an unbounded run, so a search takes time in step with the text.
 */
const KEYS: Record<string, string[]> = {
  Anthropic: [String.raw`sk-ant-[a-z]{3,5}\d\d-[\w-]{32,}`],
  OpenAI: [
    String.raw`${word('sk-(?:proj|svcacct|admin)-')}(?=[a-z\d_-]{0,63}[A-Z]|[\w-]{0,63}\w{40})[\w-]{40,}`,
    `${word('sk-')}[A-Za-z0-9]{48}${WORD_END}`,
  ],
  GitHub: ['gh[pousr]_[A-Za-z0-9]{36,}', String.raw`ghs_\d{1,20}_eyJ[\w.-]{36,}`, String.raw`github_pat_\w{82,}`],
  GitLab: [
    String.raw`gl(?:pat|dt|rt|rtr|cbt|ptt|ft|ffct|imt|oas|soat|agent)-[\w-]{20,}(?:(?:\.[a-z\d]{2})?\.[a-z\d]{9})?`,
  ],
  AWS: [`${word('A(?:KIA|SIA|BIA|CCA)')}[A-Z0-9]{16}${WORD_END}`],
  Google: [String.raw`${word('AIza')}[\w-]{35}(?![\w-])`, String.raw`GOCSPX-[\w-]{28,}`, String.raw`ya29\.[\w.-]{50,}`],
  Slack: [String.raw`(?:xox[abeoprs]|xapp)-\d[A-Za-z0-9-]{20,}`],
  Stripe: [`${word('[sr]k_(?:live|test)_')}[A-Za-z0-9]{24,}`, 'whsec_[A-Za-z0-9+/]{32,}={0,2}'],
  npm: [`${word('npm_')}[A-Za-z0-9]{36,}`],
};

const ANY_KEY = /* @__PURE__ */ new RegExp(Object.values(KEYS).flat().join('|'), 'g');

/** These have no prefix of their own, but stand after fixed words: an AWS secret key, and the end of a Slack webhook. */
const AFTER_WORDS =
  /(?:secret_access_key|SECRET_ACCESS_KEY|SecretAccessKey|secretAccessKey)["' :=]{1,8}([A-Za-z0-9+/]{40,})|hooks\.slack\.com\/(?:services|workflows|triggers)\/([A-Za-z0-9/]{43,})/g;

export function findMakerKeys(text: string, found: Span[]): void {
  for (const pattern of [ANY_KEY, AFTER_WORDS]) {
    for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
      found.push([pattern.lastIndex - (match[1] ?? match[2] ?? match[0]).length, pattern.lastIndex, true]);
    }
  }
}
