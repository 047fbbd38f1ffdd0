import { Refusal } from './errors.ts';

/** Where a task wants to go. Every spelling of a host has the same `name`. */
export interface Target {
  /** A lower-case ASCII name, a dotted IPv4 address, or an IPv6 address without brackets. */
  name: string;
  port: number;
}

/** One entry of a spec's `hosts`. */
export interface HostRule {
  name: string;
  port: number | undefined;
  /** Covers the names below `name`, at any depth, and not `name` itself. */
  wildcard: boolean;
}

/** How a target is listed: as `name:port`, by an entry that leaves something open, or not at all. */
export type Listing = 'exact' | 'broad' | 'none';

const NAME_CHARS = 253;
const SHOWN_CHARS = 100;
export const MAX_PORT = 65_535;
const AUTHORITY = /^(\[[\da-f:.]+\]|[^\s\p{Cc}:/\\?#@%[\]]+)(?::(\d{1,5}))?$/iu;
const LABELS = /^[\w-]{1,63}(\.[\w-]{1,63})*$/;
const MAPPED_IPV4 = /^\[::ffff:(\w{1,4}):(\w{1,4})\]$/;
const FORMS = 'Write name (example.com), name:port (localhost:5432, [::1]:5432) or *.domain (*.example.com).';

/** The dotted IPv4 address that two hexadecimal groups of an IPv6 address hold. */
export function ipv4Of(high: string, low: string): string {
  return [high, low]
    .map((group) => Number.parseInt(group, 16))
    .flatMap((bits) => [bits >> 8, bits & 0xff])
    .join('.');
}

/** The URL parser settles letter case, international names and the many spellings of an address (`0x7f.1`). */
function canonicalName(host: string): string | undefined {
  if (!URL.canParse(`http://${host}`)) return undefined;
  const name = new URL(`http://${host}`).hostname.replace(/\.$/, '');
  const [, high, low] = MAPPED_IPV4.exec(name) ?? [];
  if (high && low) return ipv4Of(high, low);
  if (name.startsWith('[')) return name.slice(1, -1);
  return name.length <= NAME_CHARS && LABELS.test(name) ? name : undefined;
}

function parseAuthority(text: string): Omit<HostRule, 'wildcard'> | undefined {
  const [, host, digits] = AUTHORITY.exec(text) ?? [];
  const name = host && canonicalName(host);
  const port = digits === undefined ? undefined : Number(digits);
  if (!name || port === 0 || (port ?? 0) > MAX_PORT) return undefined;
  return { name, port };
}

/** Reads `host:port` as a request spells it. Undefined if it is malformed, or has no port and there is no default. */
export function parseTarget(authority: string, defaultPort?: number): Target | undefined {
  const { name, port = defaultPort } = parseAuthority(authority) ?? {};
  return name && port ? { name, port } : undefined;
}

/** `name:port`, which is also the entry that allows exactly this target. At most 259 characters. */
export function formatTarget({ name, port }: Target): string {
  return name.includes(':') ? `[${name}]:${port}` : `${name}:${port}`;
}

/** Undefined if the entry is not valid. */
export function parseRule(entry: string): HostRule | undefined {
  // A port alone would be read as an IPv4 address.
  if (/^\d{1,5}$/.test(entry)) return undefined;
  const wildcard = entry.startsWith('*.');
  const text = wildcard ? entry.slice(2) : entry;
  const parsed = parseAuthority(text) ?? parseAuthority(`[${text}]`);
  if (!parsed) return undefined;
  if (wildcard && (parsed.port !== undefined || /:|^[\d.]+$/.test(parsed.name))) return undefined;
  return { ...parsed, wildcard };
}

/** A URL is not quoted, since it may hold a password or a token. */
function complaint(entry: string, index: number): string {
  const subject = `Entry ${index + 1} of hosts`;
  const host = entry.includes('://') && URL.canParse(entry) ? new URL(entry).host : '';
  if (parseRule(host)) return `${subject} is a URL: give only its host, ${host}.`;
  if (/[@?]/.test(entry)) return `${subject} is not a host.`;
  return `${subject}, ${JSON.stringify(entry.slice(0, SHOWN_CHARS))}, is not a host.`;
}

/** The rules that `hosts` stands for. Refuses the first bad entry, naming it and the accepted forms. */
export function parseHosts(hosts: string[]): HostRule[] {
  return hosts.map((entry, index) => {
    const rule = parseRule(entry);
    if (!rule) throw new Refusal('bad_request', `${complaint(entry, index)} ${FORMS}`);
    return rule;
  });
}

export const namesHost = (rule: HostRule, name: string): boolean =>
  rule.wildcard ? name.endsWith(`.${rule.name}`) : name === rule.name;

/** The closest way in which any rule lists the target. */
export function listingOf(rules: HostRule[], { name, port }: Target): Listing {
  const named = rules.filter((rule) => namesHost(rule, name));
  if (named.some((rule) => rule.port === port)) return 'exact';
  return named.some((rule) => rule.port === undefined) ? 'broad' : 'none';
}
