import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { HostAnswer } from '../../shared/link/net.ts';
import type { UpstreamRoute } from '../../shared/upstream.ts';
import type { Decoy } from '../decoy.ts';
import type { Meter } from '../meter/meter.ts';

export interface SecretFinder {
  /** Where secrets stand in the text, in any hidden form. */
  find(text: string): [start: number, end: number][];
  /** The most characters that any hidden form of a secret can span. */
  longest: number;
}

/** What a proxy knows of its task and its box. The methods are asked anew each time, so their answers may change. */
export interface ProxyPolicy {
  hosts: string[];
  /** If given, only these of its `name:port` entries may lead to this machine or a private network. */
  privateHosts?: string[];
  /** The core's, which name the machine's own proxy. */
  proxyVariables: Record<string, string | undefined>;
  /** If given, a public host that is not listed waits for this: a person's answer. */
  ask?(host: string): Promise<HostAnswer>;
  /** What must not be in any request. */
  decoy?: Decoy;
  /** The admin API's TCP port; 0 if it is off. */
  boxPort: number;
  upstreams(): UpstreamRoute[];
  /** Takes the requests for upstreams that are model services. */
  meter: Meter;
  /** If the task sends traces: the path of its endpoint on the proxy, and what answers an export. */
  traces?: { path: string; serve(response: ServerResponse): Promise<void> };
  paused(): boolean;
  scrubber(): SecretFinder;
  /** The host without any key that is in it. */
  scrubHost(host: string): string;
  /** Records that `host:port`, or a model request, was refused. The task is answered only once this has settled. */
  blocked(host: string): Promise<void>;
  /** Resolves once it is on disk that the task may reach `host:port`. Until then, and if it rejects, nothing is sent. */
  allowed(host: string): Promise<void>;
  /** Resolves to a connection to the task's own server at this loopback address, if it has one there. */
  connectInside(address: string, port: number): Promise<Socket | undefined>;
  /** Is given each new connection to a host, to count what it carries. */
  connected(host: string, socket: Socket): void;
}
