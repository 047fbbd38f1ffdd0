import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { FRAME_HEAD_BYTES } from '../../shared/limits.ts';
import { Link, type LinkHandlers } from '../../shared/link/link.ts';
import type { FromBroker, ToBroker } from '../../shared/link/messages.ts';
import { socketPair } from '../system/libc.ts';
import { DIST } from '../system/paths.ts';
import { SocketSender } from './sockets.ts';

/** A broker leaves by itself when its link ends. This is for one that is stuck. */
const KILL_AFTER_MS = 1000;

/** A broker that is busy with a large body answers well within this. */
const PONG_WAIT_MS = 15_000;

/**
 * Many brokers share few cores, so each gets one helper thread. No flag of V8's may stand here: with any, Node compiles
 * its own modules anew, which adds a fifth to a broker's start.
 */
const NODE_FLAGS = ['--v8-pool-size=1'];

/** `link` becomes its descriptor LINK_FD. */
function startBroker(link: number): ChildProcess {
  const child = spawn(process.execPath, [...NODE_FLAGS, join(DIST, 'broker.cjs')], {
    cwd: '/',
    env: {
      // See broker/proxy/authorities.ts.
      EXTRA_AUTHORITIES: process.env.NODE_EXTRA_CA_CERTS && resolve(process.env.NODE_EXTRA_CA_CERTS),
      // An io_uring that was opened as root would keep root's rights after the broker has changed its uid.
      UV_USE_IO_URING: '0',
      // The C library would keep a heap for each helper thread.
      MALLOC_ARENA_MAX: '1',
    },
    // In a session of its own, so that Ctrl-C at the core's terminal lets the core stop it in good order.
    detached: true,
    stdio: ['ignore', 'ignore', 'inherit', link, 'ipc'],
  });
  child.on('error', () => {});
  if (child.pid === undefined) throw new Error('the machine is out of processes, memory or open files');
  return child;
}

/** One broker process and the private link to it. It is a spare until it has a `task`. */
export class BrokerProcess {
  readonly child: ChildProcess;
  readonly link: Link<FromBroker, ToBroker>;
  readonly sockets: SocketSender;
  /** Resolves once the process is gone. */
  readonly gone: Promise<void>;
  task: string | undefined;
  handle: LinkHandlers<FromBroker>['message'] | undefined;
  /** Why the core closed the link, if it did so for a fault. */
  failure: Error | undefined;
  private readonly pings: (() => void)[] = [];

  /** Throws if the machine cannot start another process. */
  constructor() {
    const [ours, theirs] = socketPair();
    try {
      this.child = startBroker(theirs);
    } catch (error) {
      closeSync(ours);
      throw error;
    } finally {
      closeSync(theirs);
    }
    this.sockets = new SocketSender(this.child);
    this.gone = new Promise((resolve) => this.child.on('exit', () => resolve()));
    this.link = new Link(ours, {
      message: (head, body) => this.handle?.(head, body),
      headLimitBytes: FRAME_HEAD_BYTES,
      close: (error) => {
        // An error of the socket itself says only that the broker has gone.
        if (!(error as NodeJS.ErrnoException | undefined)?.syscall?.match(/^(read|write)$/)) this.failure = error;
        void this.stop();
      },
    });
    // The link may be paused to hold the broker back. It must be read again, or its end would never be seen.
    void this.gone.then(() => {
      this.link.socket.resume();
      for (const wake of this.pings.splice(0)) wake();
    });
  }

  /** Resolves once the broker has read all that was sent before, or is gone. One that is stuck is killed. */
  async ping(): Promise<void> {
    if (this.child.exitCode !== null || this.child.signalCode !== null) return;
    this.link.send({ op: 'ping' });
    const timer = setTimeout(() => this.child.kill('SIGKILL'), PONG_WAIT_MS);
    await new Promise<void>((wake) => this.pings.push(wake));
    clearTimeout(timer);
  }

  ponged(): void {
    this.pings.shift()?.();
  }

  stop(): Promise<void> {
    this.link.end();
    const timer = setTimeout(() => this.child.kill('SIGKILL'), KILL_AFTER_MS);
    return this.gone.then(() => clearTimeout(timer));
  }
}
