// What the admin API says about the things that an everyday session needs.

/** One of the caller's lasting homes. */
export interface HomeUse {
  name: string;
  bytes: number;
  files: number;
}

/** A service that the box can call for a task. */
export interface UpstreamUse {
  name: string;
  /** The name of its key in the vault. */
  secret: string;
  hasKey: boolean;
  /** Whether the caller may name it in a spec. */
  allowed: boolean;
}
