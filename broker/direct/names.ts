import { isIP } from 'node:net';
import { type DirectPlan, isMadeUp, MADE_UP } from '../../shared/direct.ts';
import { sha256 } from '../../shared/hash.ts';

const ADDRESSES = 2 ** (32 - MADE_UP.bits);
/** Past this many names, the one that was looked up longest ago loses its address. */
const REMEMBERED_NAMES = 8192;

const addressAt = (index: number): string => `198.${18 + (index >> 16)}.${(index >> 8) & 0xff}.${index & 0xff}`;

/**
 * The made-up address of each name. It follows from the name, so that an address which a program has kept means the
 * same to a broker that takes over.
 */
export class MadeUpNames {
  private readonly names = new Map<string, string>();
  /** The addresses that the task's hosts take for good, and what each stands for. */
  private readonly listed = new Map<string, string>();

  constructor(plan: DirectPlan) {
    for (const address of plan.addresses.filter(isMadeUp)) this.listed.set(address, address);
    const names = plan.rules.flatMap(({ name, wildcard }) => (wildcard || isIP(name) ? [] : name));
    for (const name of names.slice(0, REMEMBERED_NAMES)) this.listed.set(this.placeOf(name), name);
  }

  addressOf(name: string): string {
    const address = this.placeOf(name);
    this.names.delete(address);
    this.names.set(address, name);
    if (this.names.size > REMEMBERED_NAMES) this.names.delete(this.names.keys().next().value as string);
    return address;
  }

  nameAt(address: string): string | undefined {
    return this.listed.get(address) ?? this.names.get(address);
  }

  private placeOf(name: string): string {
    for (let index = Number.parseInt(sha256(name).slice(0, 8), 16); ; index++) {
      const address = addressAt(index % ADDRESSES);
      // Some programs take an address that ends like these for a network's, or for a broadcast.
      if (!/\.(0|255)$/.test(address) && (this.nameAt(address) ?? name) === name) return address;
    }
  }
}
