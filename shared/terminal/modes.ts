import { CSI, ESC } from './sequences.ts';

const OTHER_SCREEN = [47, 1047, 1049];
const USUALLY_ON = [7, 25];
const MOUSE = [9, 1000, 1002, 1003, 1004, 1005, 1006, 1007, 1015, 1016];
/** The private modes that a task may switch, by their numbers in xterm's manual. */
export const PRIVATE_MODES = new Set([
  ...[...OTHER_SCREEN, ...USUALLY_ON, ...MOUSE],
  ...[1, 5, 6, 12, 66, 69, 1034, 2004, 2026, 2027, 2031, 2048],
]);
/** Emptying the stack of key encodings (the kitty protocol) brings back plain keys. */
const PLAIN_KEYS = `${CSI}<99u`;
const KEY_STACK_DEPTH = 16;

/** Other lasting settings: what changes one, without its ESC, and what puts it back. */
const SETTINGS: [RegExp, string][] = [
  [/^\[[\d;:]*m$/, `${CSI}m`],
  [/^\[>4(;\d)?m$/, `${CSI}>4m`],
  [/^\[4[hl]$/, `${CSI}4l`],
  [/^\[\d? q$/, `${CSI}0 q`],
  // Setting the scrolling region moves the cursor, which is saved around that.
  [/^\[[\d;]*r$/, `${ESC}7${CSI}r${ESC}8`],
  [/^[=>]$/, `${ESC}>`],
  [/^\(.$/, `${ESC}(B`],
  [/^\]8;/, `${ESC}]8;;${ESC}\\`],
  [/^\]9;4;/, `${ESC}]9;4;0${ESC}\\`],
];

const switchTo = (mode: number, on: boolean): string => `${CSI}?${mode}${on ? 'h' : 'l'}`;
const usual = (mode: number): string => switchTo(mode, USUALLY_ON.includes(mode));

/** Puts back what matters most in a terminal whose state is not known. It leaves the cursor where it is. */
export const RESET_ALL = [PLAIN_KEYS, ...[1047, 1, 2004, 2026, 2031, ...USUALLY_ON, ...MOUSE].map(usual), PLAIN_KEYS]
  .concat(`${CSI}>4m${CSI}m`)
  .join('');

/** What a program has changed about its terminal: enough to undo it, or to do it again in another terminal. */
export class Modes {
  private readonly switched = new Set<number>();
  /** The latest change of each setting, by what puts it back. */
  private readonly settings = new Map<string, string>();
  /** Each screen has its own stack of key encodings. */
  private readonly keys = { main: [] as string[], other: [] as string[] };
  private otherScreen: number | undefined;

  get isOnOtherScreen(): boolean {
    return this.otherScreen !== undefined;
  }

  /** Takes what `SequenceReader` gives. */
  see(parts: string[]): void {
    for (let at = 1; at < parts.length; at += 2) this.note(parts[at] as string);
  }

  /** From a terminal as a shell has it to the terminal as the program wants it. */
  enter(): string {
    const { otherScreen, keys } = this;
    const push = (stack: string[]) => stack.map((flags) => `${CSI}>${flags}u`);
    return [
      ...push(keys.main),
      ...(otherScreen === undefined ? [] : [switchTo(otherScreen, true), ...push(keys.other)]),
      ...[...this.switched].map((mode) => switchTo(mode, !USUALLY_ON.includes(mode))),
      ...[...this.settings.values()].map((change) => (change.endsWith('r') ? `${ESC}7${change}${ESC}8` : change)),
    ].join('');
  }

  /** The way back. It is empty for a program that changed nothing. */
  leave(): string {
    const { otherScreen, keys } = this;
    const pop = (stack: string[]) => (stack.length > 0 ? PLAIN_KEYS : '');
    return [
      ...(otherScreen === undefined ? [] : [pop(keys.other), usual(otherScreen)]),
      pop(keys.main),
      ...[...this.switched].map(usual),
      ...this.settings.keys(),
    ].join('');
  }

  private note(sequence: string): void {
    const body = sequence.slice(1);
    const [, modes, letter] = /^\[\?([\d;]+)([hl])$/.exec(body) ?? [];
    const [, verb, number = ''] = /^\[([<=>])(\d{0,3})(?:;\d)?u$/.exec(body) ?? [];
    if (modes) for (const mode of modes.split(';')) this.switch(Number(mode), letter === 'h');
    else if (verb) this.changeKeys(verb, number);
    else {
      const setting = SETTINGS.find(([change]) => change.test(body));
      if (setting) this.settings.set(setting[1], body.startsWith(']') ? '' : sequence);
    }
  }

  private switch(mode: number, on: boolean): void {
    if (OTHER_SCREEN.includes(mode)) this.otherScreen = on ? mode : undefined;
    else if (on === USUALLY_ON.includes(mode)) this.switched.delete(mode);
    else if (PRIVATE_MODES.has(mode)) this.switched.add(mode);
  }

  private changeKeys(verb: string, number: string): void {
    const stack = this.keys[this.isOnOtherScreen ? 'other' : 'main'];
    if (verb === '<') stack.splice(-(Number(number) || 1));
    if (verb === '=') stack.pop();
    if (verb !== '<' && stack.push(number) > KEY_STACK_DEPTH) stack.shift();
  }
}
