// What the log says about models and what they cost.

export interface Tokens {
  /** Input that was not read from a cache. */
  input?: number;
  output?: number;
  cacheWrite?: number;
  cacheRead?: number;
}

export interface ModelEvents {
  cost: { cents: number; what: string; model?: string; tokens?: Tokens; key?: string };
}
