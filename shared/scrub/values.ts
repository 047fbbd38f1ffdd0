import { hostFormsOf, needlesFor } from './forms.ts';
import { Matcher } from './matcher.ts';
import type { Span } from './spans.ts';

/** Known values, found in each of their fixed spellings. */
export class Values {
  readonly all: string[] = [];
  private readonly matcher: Matcher;
  private readonly inHosts: Matcher;
  private hasSpaces = false;

  constructor(isCredential: boolean) {
    this.matcher = new Matcher(isCredential);
    this.inHosts = new Matcher(isCredential);
  }

  get longest(): number {
    return this.matcher.longest;
  }

  /** Whether `values` starts with the ones that this has. */
  canGrowTo(values: string[]): boolean {
    return this.all.length > 0 && this.all.every((value, index) => value === values[index]);
  }

  /** Adds those of `values` that stand after the ones that this has. */
  growTo(values: string[]): this {
    const added = values.slice(this.all.length);
    for (const value of added) this.all.push(value);
    if (added.length === 0) return this;
    const needles = needlesFor(added);
    this.matcher.add(needles);
    const hostForms = hostFormsOf(added);
    if (hostForms.length > 0) this.inHosts.add(hostForms.map((text) => ({ text, anyCase: false })));
    this.hasSpaces ||= needles.some(({ text }) => text.includes(' '));
    return this;
  }

  find(text: string, found: Span[]): void {
    this.matcher.find(text, found);
    // Form encoding writes a space as a plus.
    if (this.hasSpaces && text.includes('+')) this.matcher.find(withSpaces(text), found);
  }

  /** What `find` leaves. */
  findInHost(host: string, found: Span[]): void {
    this.inHosts.find(host, found);
  }
}

/** As `replaceAll`, which takes a second over millions of plus signs. */
function withSpaces(text: string): string {
  const bytes = Buffer.from(text, 'utf16le');
  for (let at = 0; at < bytes.length; at += 2) if (bytes[at] === 0x2b && bytes[at + 1] === 0) bytes[at] = 0x20;
  return bytes.toString('utf16le');
}
