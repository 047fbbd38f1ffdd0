import { KIB } from '../../shared/limits.ts';
import type { Quota } from '../state/quota.ts';

export type Share = 'programs' | 'models' | 'rest';

/** Each share's part of the task's total, and what it is called in a message. */
export const SHARES: Record<Share, { part: number; name: string }> = {
  programs: { part: 0.4, name: 'programs' },
  models: { part: 0.4, name: 'model calls' },
  rest: { part: 0.2, name: 'network and file events' },
};

/** Events keep their content up to this part of their share. */
export const CONTENT_PART = 0.8;
/** A task with a tiny quota can still start a few programs. */
const LEAST_SHARE_BYTES = 4 * KIB;

export function shareOf(type: string): Share {
  if (type === 'exec') return 'programs';
  return type === 'cost' || type.startsWith('model.') ? 'models' : 'rest';
}

export function shareBytes(share: Share, totalBytes: number): number {
  return Math.max(Math.floor(totalBytes * SHARES[share].part), LEAST_SHARE_BYTES);
}

/**
 * Counts the bytes of the events that the box writes about one task. Like the quota, it counts from the core's start,
 * and follows the task's total at once when an admin changes that.
 */
export class Allowance {
  private readonly quota: Pick<Quota, 'totalBytes'>;
  private readonly used: Record<Share, number> = { programs: 0, models: 0, rest: 0 };
  /** The size that each share had when its events lost their content. Only a larger one brings it back. */
  private readonly shortAt: Record<Share, number> = { programs: 0, models: 0, rest: 0 };

  constructor(quota: Pick<Quota, 'totalBytes'>) {
    this.quota = quota;
  }

  bytesOf(share: Share): number {
    return shareBytes(share, this.quota.totalBytes);
  }

  /** Whether the share's events have lost their content. */
  isShort(share: Share): boolean {
    return this.bytesOf(share) <= this.shortAt[share];
  }

  isSpent(share: Share): boolean {
    return this.used[share] >= this.bytesOf(share);
  }

  /** Whether an event of this size may keep its content. After one no, the share is short. */
  admitsContent(share: Share, bytes: number): boolean {
    const size = this.bytesOf(share);
    if (!this.isShort(share) && this.used[share] + bytes > size * CONTENT_PART) this.shortAt[share] = size;
    return !this.isShort(share);
  }

  charge(share: Share, bytes: number): void {
    this.used[share] += bytes;
  }

  refund(share: Share, bytes: number): void {
    this.used[share] -= bytes;
  }
}
