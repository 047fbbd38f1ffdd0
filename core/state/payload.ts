const NOTHING = Buffer.alloc(0);

/** The body of a task's request. A request that is about to wait long releases it, so that it takes no memory meanwhile. */
export class Payload {
  bytes: Buffer;
  private onRelease: (() => void) | undefined;

  constructor(bytes: Buffer, onRelease: () => void) {
    this.bytes = bytes;
    this.onRelease = onRelease;
  }

  /** Afterwards `bytes` is empty. Releasing twice does no harm. */
  release(): void {
    this.bytes = NOTHING;
    this.onRelease?.();
    this.onRelease = undefined;
  }
}
