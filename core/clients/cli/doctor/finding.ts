import { messageOf } from '../../../../shared/errors.ts';

export interface Finding {
  check: string;
  /** With a `warning` the box works, but less well. With `failed` it does not. */
  state: 'ok' | 'warning' | 'failed' | 'skipped';
  message: string;
  fix?: string;
}

export type Outcome = Omit<Finding, 'check'>;

export const ok = (message: string): Outcome => ({ state: 'ok', message });
export const skipped = (message: string): Outcome => ({ state: 'skipped', message });
export const warning = (message: string, fix: string): Outcome => ({ state: 'warning', message, fix });
export const failed = (message: string, fix: string): Outcome => ({ state: 'failed', message, fix });

/** Runs one of the product's own checks. What that throws becomes the finding, by way of `miss`. */
export async function attempt(
  check: string,
  run: () => Outcome | Promise<Outcome>,
  miss: (cause: string, error: unknown) => Outcome,
): Promise<Finding> {
  try {
    return { check, ...(await run()) };
  } catch (error) {
    return { check, ...miss(messageOf(error), error) };
  }
}
