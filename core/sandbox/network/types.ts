import type { Socket } from 'node:net';
import type { ListenerRole } from '../../../shared/link/net.ts';
import type { Spec } from '../../../shared/spec.ts';
import type { Steered } from '../watch/direct.ts';

export type NetworkSpec = Pick<Spec, 'hosts' | 'askHosts' | 'publish'>;

/** A listening socket on which this process never accepts. */
export interface Listener {
  fd: number;
  role: ListenerRole;
}

/** What a thread has opened for a task's network. */
export interface OpenedNetwork {
  /** The socket to which the worker's proxy variables point, and its port. */
  fd: number;
  port: number;
  /** That socket, and all others that the broker serves. */
  listeners: Listener[];
  /** While this descriptor is open, direct connections go to the broker. */
  steering?: number;
  steered?: Steered;
  /** Why they can't, in a task that has hosts. */
  trouble?: string;
}

export interface TaskNetwork {
  listeners: Listener[];
  /** Resolves to a connection to one of the task's own servers, or to undefined if none listens there. */
  connectInside(address: string, port: number): Promise<Socket | undefined>;
  /** Closing twice does no harm. */
  close(): void;
}
