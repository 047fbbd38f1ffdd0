// What the log says about models and what they cost.

export interface Tokens {
  /** Input that was not read from a cache. */
  input?: number;
  output?: number;
  cacheWrite?: number;
  cacheRead?: number;
}

/** The most that a call can cost. It is held against the cap while the call runs, and charged if no reply is seen. */
export interface WorstCase {
  cents: number;
  tokens: Tokens;
}

export interface ModelEvents {
  cost: {
    cents: number;
    what: string;
    model?: string;
    tokens?: Tokens;
    key?: string;
    /** The tool that recorded it. */
    tool?: string;
    /** On a metered cost. */
    upstream?: string;
    /** The box measured it. `key` is then that of the `model.call`. */
    metered?: true;
    /** The tokens or the price were not known exactly. */
    estimated?: true;
    /** The dearest model, whose price stood in for one that has none. */
    pricedAs?: string;
    /** The worker's word on a model that the box meters. It is not added to the task's cost. */
    reported?: true;
  };
  'model.call': {
    key: string;
    upstream: string;
    path: string;
    model?: string;
    /** Size and hash of the body as the task sent it. */
    bytes: number;
    sha256: string;
    /** Absent on a request that costs nothing, such as one that counts tokens. */
    worst?: WorstCase;
    /** What is new in the conversation, as text. */
    input?: string;
  };
  'model.result': {
    key: string;
    /** The service's HTTP status, or 0 if none was seen. */
    status: number;
    ms: number;
    stop?: string;
    /** A `cost` with the same key follows. */
    charged?: true;
    output?: string;
    error?: string;
  };
}
