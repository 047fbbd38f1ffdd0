// biome-ignore-all lint/suspicious/noControlCharactersInRegex: keys arrive as control characters
// The few keys that are boxlog's own. All others go to the task, at once and unchanged.

export const DETACH_HINT = 'Ctrl-] and then d';

/** Ctrl-], also as terminals send it to a program that has asked for kitty's or xterm's encoding of keys. */
const PREFIX = /\x1d|\x1b\[93(?::\d*)*;(?:5|69|133|197)(?::1)?u|\x1b\[27;5;93~/;
/** Ctrl-Z, in the same three encodings. */
export const SUSPEND = /\x1a|\x1b\[122(?::\d*)*;(?:5|69|133|197)(?::1)?u|\x1b\[27;5;122~/;
/** In kitty's encoding: letting go of a key, or pressing a modifier alone. */
const NO_KEY = /^(?:\x1b\[(?:[\d:]+;\d+:3|574[45]\d[\d;:]*)u)+/;
const DETACH = /^(?:d|\x1b\[100(?:[;:][\d;:]*)?u)/;

/** Takes keys as Latin-1 text, so that every byte stays as it is. */
export class DetachKeys {
  /** The prefix, while the key after it is awaited. */
  private held = '';

  /** Gives the keys for the task, and whether to detach after them. The prefix typed twice is passed on once. */
  read(typed: string): { keys: string; detach: boolean } {
    let [keys, rest] = ['', typed];
    for (;;) {
      if (this.held) {
        rest = rest.replace(NO_KEY, '');
        if (rest === '') return { keys, detach: false };
        if (DETACH.test(rest)) return { keys, detach: true };
        const again = PREFIX.exec(rest);
        if (again?.index === 0) rest = rest.slice(again[0].length);
        keys += this.held;
        this.held = '';
      }
      const prefix = PREFIX.exec(rest);
      if (!prefix) return { keys: keys + rest, detach: false };
      keys += rest.slice(0, prefix.index);
      this.held = prefix[0];
      rest = rest.slice(prefix.index + prefix[0].length);
    }
  }
}
