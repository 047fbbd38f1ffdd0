// A second thread that takes pieces of a job's work while the job goes on. The job blocks throughout, so the two talk
// through a port that is read by hand. It lasts as long as the job's own thread, and serves that one's later jobs too.
import * as fs from 'node:fs';
import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker, workerData } from 'node:worker_threads';
import { errorFrom, type Failure, failureOf, type Job, JobDied, mayStartHelper } from './job.ts';

/** A thread takes long to start, so a job gets one only after this much work. */
const START_AFTER_MS = 4;
/** With so many pieces waiting for the thread, the job does the next one itself. */
const MOST_WAITING = 4;
const ALIVE_CHECK_MS = 1000;
const YOUNG_MIB = 2;
/** Places in the shared words: the thread's id once it is ready, and how many pieces it has answered. */
const [THREAD_ID, ANSWERED] = [0, 1];

type Answer = { result: unknown } | Failure;
interface Link {
  port: MessagePort;
  words: Int32Array;
}

export class Helper<Pieces extends Record<string, Job>> {
  private readonly program: string;
  private readonly pieces: Pieces;
  /** For each piece that the thread has, oldest first: what is to be called once it is done. */
  private readonly waiting: ((result: never) => void)[][] = [];
  private started: (Link & { answered: number }) | undefined;
  private workedMs = 0;

  /** `program` calls `servePieces` with the same pieces. */
  constructor(program: string, pieces: Pieces) {
    this.program = program;
    this.pieces = pieces;
  }

  /** Whether the thread would take the next piece. */
  get isFree(): boolean {
    const isReady = this.started !== undefined && Atomics.load(this.started.words, THREAD_ID) !== 0;
    return isReady && this.waiting.length < MOST_WAITING;
  }

  /** Does a piece, here or on the thread. What it throws there is thrown by a later call. */
  do<Name extends keyof Pieces & string>(
    name: Name,
    args: Parameters<Pieces[Name]>,
    then: (result: ReturnType<Pieces[Name]>) => void = () => {},
  ): void {
    this.collect();
    if (this.isFree) this.send(name, args, then);
    else this.doHere(name, args, then);
  }

  /** As `do`, for a piece that must not begin before the earlier ones are done. */
  readonly doAfterAll: Helper<Pieces>['do'] = (name, args, then = () => {}) => {
    if (this.waiting.length > 0) this.send(name, args, then);
    else this.doHere(name, args, then);
  };

  private send(name: string, args: unknown[], then: (result: never) => void): void {
    this.started?.port.postMessage({ name, args });
    this.waiting.push([then]);
  }

  private doHere(name: string, args: unknown[], then: (result: never) => void): void {
    const began = performance.now();
    then(Reflect.apply(this.pieces[name] as Job, undefined, args) as never);
    this.workedMs += performance.now() - began;
    if (this.workedMs > START_AFTER_MS) this.start();
  }

  /** For a job that knows beforehand that it has much to do. */
  start(): void {
    if (this.started || !mayStartHelper()) return;
    const { port1, port2 } = new MessageChannel();
    const words = new Int32Array(new SharedArrayBuffer(8));
    const thread = new Worker(this.program, {
      workerData: { port: port2, words } satisfies Link,
      transferList: [port2],
      execArgv: [],
      // Node would warn at each close of a file that the C library opened.
      trackUnmanagedFds: false,
      resourceLimits: { maxYoungGenerationSizeMb: YOUNG_MIB },
    });
    const started = { port: port1, words, answered: 0 };
    this.started = started;
    // Its errors need no handling. If it never gets ready, the job does all the work; if it dies, `waitFor` notices.
    thread.on('error', () => {}).unref();
    thread.on('exit', () => {
      if (this.started === started) this.started = undefined;
    });
  }

  /** Calls `work` once every piece so far is done. */
  afterAll(work: () => void): void {
    const last = this.waiting.at(-1);
    if (last) last.push(work);
    else work();
  }

  /** Returns once every piece is done. */
  finish(): void {
    for (this.collect(); this.waiting.length > 0; this.collect()) {
      if (!this.waitFor(1)) throw new JobDied('a helper is gone');
    }
  }

  /** For the end of a job: returns once the thread does no more, and drops what came of its pieces. */
  endJob(): void {
    if (!this.waitFor(this.waiting.splice(0).length)) this.started = undefined;
    while (this.nextAnswer());
    this.workedMs = 0;
  }

  private nextAnswer(): Answer | undefined {
    const { started } = this;
    if (!started || Atomics.load(started.words, ANSWERED) === started.answered) return undefined;
    started.answered++;
    return receiveMessageOnPort(started.port)?.message;
  }

  private collect(): void {
    for (let answer = this.nextAnswer(); answer; answer = this.nextAnswer()) {
      const calls = this.waiting.shift() ?? [];
      if (!('result' in answer)) throw errorFrom(answer);
      for (const call of calls) call(answer.result as never);
    }
  }

  /** False if the thread ended before it had answered so many more pieces. */
  private waitFor(count: number): boolean {
    if (!this.started) return true;
    const { words, answered } = this.started;
    for (let seen = answered; seen < answered + count; seen = Atomics.load(words, ANSWERED)) {
      const isLate = Atomics.wait(words, ANSWERED, seen, ALIVE_CHECK_MS) === 'timed-out';
      if (isLate && !fs.existsSync(`/proc/self/task/${words[THREAD_ID]}`)) return false;
    }
    return true;
  }
}

/** For the helper's own program. */
export function servePieces(pieces: Record<string, Job>): void {
  const { port, words }: Link = workerData;
  port.on('message', ({ name, args }: { name: string; args: unknown[] }) => {
    try {
      port.postMessage({ result: Reflect.apply(pieces[name] as Job, undefined, args) } satisfies Answer);
    } catch (error) {
      port.postMessage(failureOf(error));
    }
    Atomics.add(words, ANSWERED, 1);
    Atomics.notify(words, ANSWERED);
  });
  Atomics.store(words, THREAD_ID, Number(fs.readlinkSync('/proc/thread-self').split('/').at(-1)));
}
