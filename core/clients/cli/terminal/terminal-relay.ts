import type { FromCaller, ToCaller } from '../../../../shared/link/attach.ts';
import type { Link } from '../../../../shared/link/link.ts';
import { allowedOnly } from '../../../../shared/terminal/allowed.ts';
import { Modes } from '../../../../shared/terminal/modes.ts';
import { CSI, SequenceReader } from '../../../../shared/terminal/sequences.ts';
import { visible } from '../../../../shared/text.ts';
import { DetachKeys, SUSPEND } from './keys.ts';
import { enterRawMode, guardTerminal, terminalSize } from './raw-mode.ts';
import { Relay, type StreamName } from './relay.ts';

/** A program draws itself anew only if its size changes, so the size is wrong for this long. */
const REDRAW_MS = 100;
const END_OF_INPUT = '\x04';

/** For a task with a terminal of its own. Between `start` and `stop`, the caller's terminal stands in for that one. */
export class TerminalRelay extends Relay {
  private readonly decoder = new TextDecoder();
  private readonly sequences = new SequenceReader();
  private readonly modes = new Modes();
  private readonly keys = new DetachKeys();
  private readonly takesCtrlZ: boolean;
  private leaveRawMode: (() => void) | undefined;
  private isTaken = false;
  private isMidInput = false;
  private readonly onResize = () => this.resize();
  private readonly onExit = () => this.giveBack();
  private readonly onStop = () => this.suspend();

  /** With `takesCtrlZ` that key suspends this process, for a task that has no shell to go back to. */
  constructor(link: Link<ToCaller, FromCaller>, takesCtrlZ: boolean) {
    super(link);
    this.takesCtrlZ = takesCtrlZ;
    this.hold();
  }

  override start(): void {
    process.on('SIGWINCH', this.onResize).on('exit', this.onExit).on('SIGTSTP', this.onStop);
    this.take();
    this.release();
    super.start();
    this.resize();
  }

  override stop(): void {
    super.stop();
    this.giveBack();
    process.off('SIGWINCH', this.onResize).off('exit', this.onExit).off('SIGTSTP', this.onStop);
  }

  override tell(message: string): void {
    process.stderr.write(`${this.isMidLine ? '\r\n' : ''}boxlog: ${visible(message)}\r\n`);
    this.isMidLine = false;
  }

  /** The question gets an empty screen, which nothing of the task's can draw on. Afterwards the task's is back. */
  override aside<T>(ask: () => Promise<T>): Promise<T> {
    return super.aside(async () => {
      this.giveBack();
      this.order(`${CSI}?1049h${CSI}H${CSI}2J`);
      const dismissGuard = guardTerminal();
      const backToMain = () => {
        this.order(`${CSI}?1049l`);
        dismissGuard();
      };
      process.once('exit', backToMain);
      try {
        return await ask();
      } finally {
        process.off('exit', backToMain);
        backToMain();
        this.take();
        if (this.modes.isOnOtherScreen) this.redraw();
      }
    });
  }

  redraw(): void {
    const size = terminalSize();
    if (!size) return;
    this.link.send({ op: 'resize', size: { ...size, columns: Math.max(size.columns - 1, 1) } });
    setTimeout(this.onResize, REDRAW_MS).unref();
  }

  /** Stops this process as a shell's job, and returns once it is continued. */
  private suspend(): void {
    if (!this.isTaken) return;
    this.giveBack();
    process.off('SIGTSTP', this.onStop);
    // The whole job stops, as at Ctrl-Z. Where no shell could continue it, the kernel ignores this.
    process.kill(0, 'SIGTSTP');
    process.on('SIGTSTP', this.onStop);
    this.take();
    this.redraw();
  }

  protected override typed(chunk: Buffer): void {
    const typed = chunk.toString('latin1');
    const { keys, detach } = process.stdin.isTTY ? this.keys.read(typed) : { keys: typed, detach: false };
    const parts = this.takesCtrlZ && process.stdin.isTTY ? keys.split(SUSPEND) : [keys];
    if (keys) super.typed(Buffer.from(parts.join(''), 'latin1'));
    if (parts.length > 1) this.suspend();
    if (detach) this.link.send({ op: 'detach' });
    this.isMidInput = !typed.endsWith('\n');
  }

  /**
   * A terminal's input is ended with Ctrl-D. That works only at the start of a line, so after an unfinished line it is
   * sent twice.
   */
  protected override inputEnded(): void {
    if (!process.stdin.isTTY) super.typed(Buffer.from(END_OF_INPUT.repeat(this.isMidInput ? 2 : 1)));
  }

  protected override draw(name: StreamName, chunk: Buffer): void {
    if (process.stdout.isTTY) this.drawOnTerminal(chunk);
    else super.draw(name, chunk);
  }

  private drawOnTerminal(chunk: Buffer): void {
    const parts = allowedOnly(this.sequences.read(this.decoder.decode(chunk, { stream: true })));
    this.modes.see(parts);
    const text = parts.findLast((part, at) => at % 2 === 0 && part !== '');
    if (text && !this.modes.isOnOtherScreen) this.isMidLine = !/\n\r?$/.test(text);
    this.write(process.stdout, parts.join(''));
  }

  private resize(): void {
    const size = terminalSize();
    if (size) this.link.send({ op: 'resize', size });
  }

  private order(sequences: string): void {
    if (process.stdout.isTTY && sequences) this.write(process.stdout, sequences);
  }

  private take(): void {
    if (process.stdin.isTTY) this.leaveRawMode = enterRawMode();
    this.order(this.modes.enter());
    this.isTaken = true;
  }

  private giveBack(): void {
    if (!this.isTaken) return;
    this.isTaken = false;
    this.order(this.modes.leave());
    this.leaveRawMode?.();
  }
}
