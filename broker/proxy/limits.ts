/** What one task holds open to its proxy. Each leads to at most one connection onwards. */
export const PROXY_CONNECTIONS = 256;
/** Lookups of names, and lines for the log, that are under way. Either goes on after its client has left. */
export const UNFINISHED_JOBS = PROXY_CONNECTIONS;
/** Requests sent ahead on one connection, which wait for the earlier ones. apt sends ten. */
export const PIPELINED_REQUESTS = 32;
/** Finding a host's address and connecting to it. */
export const CONNECT_TIMEOUT_MS = 30_000;
/** Looking up a name before the machine's own proxy gets it. Behind one, the name server may never answer. */
export const PRECHECK_TIMEOUT_MS = 3000;
/** One address of several. Node's own 250 ms gives up on a distant host that would have answered. */
export const ADDRESS_TIMEOUT_MS = 2500;
/** Silence in both directions. A model may think for ten minutes and more before its first byte. */
export const SILENCE_TIMEOUT_MS = 30 * 60_000;
/** Probes keep a NAT on the way from forgetting a silent connection. */
export const KEEPALIVE_PROBE_MS = 30_000;
