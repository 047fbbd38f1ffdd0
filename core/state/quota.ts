import type { Usage } from '../../shared/events.ts';
import { overQuota } from '../../shared/sizes.ts';

/** The bytes that one task has caused since the core started. Held here, so that a new broker starts where the last left off. */
export class Quota {
  usedBytes = 0;
  /** Promised to lines that are not on disk yet. Counting them keeps concurrent requests from overshooting. */
  private reservedBytes = 0;
  totalBytes: number;
  private readonly stepBytes: number;

  constructor(totalBytes: number, stepBytes: number) {
    this.totalBytes = totalBytes;
    this.stepBytes = stepBytes;
  }

  get freeBytes(): number {
    return this.totalBytes - this.usedBytes - this.reservedBytes;
  }

  usage(): Usage {
    const { usedBytes, totalBytes, stepBytes } = this;
    return { usedBytes, totalBytes, remainingBytes: Math.max(0, totalBytes - usedBytes), stepBytes };
  }

  /** Throws a 429 unless this many bytes fit. */
  check(bytes: number): void {
    if (bytes > this.freeBytes) throw overQuota(bytes, this.freeBytes, this.totalBytes);
  }

  reserve(bytes: number): void {
    this.reservedBytes += bytes;
  }

  release(bytes: number): void {
    this.reservedBytes -= bytes;
  }

  /** Counts the bytes as used if `write` resolves, and as reserved until it settles. */
  async charge<T>(bytes: number, write: Promise<T>): Promise<T> {
    this.reservedBytes += bytes;
    try {
      const written = await write;
      this.usedBytes += bytes;
      return written;
    } finally {
      this.reservedBytes -= bytes;
    }
  }
}
