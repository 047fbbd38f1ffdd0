// The proxy through which this machine reaches the outside, as the usual variables name it.
import { BlockList, isIP } from 'node:net';
import { unescape as percentDecode } from 'node:querystring';
import { isThisMachine } from './addresses.ts';
import { Refusal } from './errors.ts';
import { parseRule, parseTarget, type Target } from './hosts.ts';

type Variables = Record<string, string | undefined>;

export interface OutboundProxy extends Target {
  secure: boolean;
  /** The value for the Proxy-Authorization header, and the password in it. */
  login?: { header: string; password: string };
}

const NAMES = ['http_proxy', 'https_proxy', 'all_proxy', 'no_proxy'];

/** The proxy variables among these, in both letter cases. */
export function proxyVariablesOf(env: Variables): Variables {
  const names = NAMES.flatMap((name) => [name, name.toUpperCase()]);
  return Object.fromEntries(names.flatMap((name) => (env[name] ? [[name, env[name]]] : [])));
}

function parseProxy(name: string, value: string): OutboundProxy {
  const url = URL.parse(value.includes('://') ? value : `http://${value}`);
  const secure = url?.protocol === 'https:';
  const target = url && /^https?:$/.test(url.protocol) && parseTarget(url.host, secure ? 443 : 80);
  // The value is not quoted, since it may hold a password.
  if (!target) throw new Refusal('forbidden', `The core's ${name} is not the http or https URL of a proxy.`);
  if (!url.username && !url.password) return { ...target, secure };
  const password = percentDecode(url.password);
  const header = `Basic ${Buffer.from(`${percentDecode(url.username)}:${password}`).toString('base64')}`;
  return { ...target, secure, login: { header, password } };
}

function isInSubnet(address: string, base: string, bits: number): boolean {
  const version = isIP(base);
  if (version === 0 || version !== isIP(address) || bits > (version === 4 ? 32 : 128)) return false;
  const [subnet, family] = [new BlockList(), version === 4 ? 'ipv4' : 'ipv6'] as const;
  subnet.addSubnet(base, bits, family);
  return subnet.check(address, family);
}

/** An entry of `no_proxy` is `*`, a subnet, or a host with all the names below it, and perhaps a port. */
function exempts(entry: string, { name, port }: Target): boolean {
  const [, base, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (base) return isInSubnet(name, base, Number(bits));
  const rule = parseRule(entry.replace(/^\*?\./, ''));
  if (!rule) return entry === '*';
  return (rule.port ?? port) === port && (name === rule.name || name.endsWith(`.${rule.name}`));
}

/** Undefined if the way to the target is direct. Throws a refusal if the variable that applies is not valid. */
export function proxyFor(env: Variables, to: Target, scheme: 'http' | 'https'): OutboundProxy | undefined {
  const read = (name: string) => (env[name] || env[name.toUpperCase()])?.trim();
  const name = [`${scheme}_proxy`, 'http_proxy', 'all_proxy'].find(read);
  if (!name || isThisMachine(to.name)) return undefined;
  const exempt = read('no_proxy')?.split(/[\s,]+/) ?? [];
  return exempt.some((entry) => exempts(entry, to)) ? undefined : parseProxy(name, read(name) as string);
}
