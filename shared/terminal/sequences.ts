// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control characters are this file's subject
// The grammar of a terminal's escape sequences, as ECMA-48 has it.

export const ESC = '\x1b';
export const CSI = `${ESC}[`;

/** A control sequence, a control string with its end, or a short escape. It has one group, for `split`. */
const SEQUENCE = /(\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_k][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]+[0-~]|[0-OQ-WYZ\\`-jl-~]))/;
const UNFINISHED = /\x1b(?:\[[0-?]*[ -/]*|[\]PX^_k][^\x07\x1b]*\x1b?|[ -/]*)$/;
/** The longest sequence that is kept. A link's address can be long. */
const SEQUENCE_CHARS = 8192;
/**
 * Stands for the start of a sequence that is too long to hold. It begins a control string that means nothing, so the
 * rest of that sequence is still read as a sequence and not as text.
 */
const VOID = `${ESC}^`;

/** Text and sequences in turn: the sequences stand at the odd places. An ESC that begins none stays in the text. */
export const splitSequences = (text: string): string[] => text.split(SEQUENCE);

/** Splits a stream whose chunks may end inside a sequence. It holds back only the start of a sequence, never text. */
export class SequenceReader {
  private held = '';

  read(chunk: string): string[] {
    const parts = splitSequences(this.held + chunk);
    const last = parts.pop() as string;
    const cut = UNFINISHED.exec(last)?.index ?? last.length;
    const held = last.slice(cut);
    this.held = held.length <= SEQUENCE_CHARS ? held : VOID + (held.endsWith(ESC) ? ESC : '');
    return [...parts, last.slice(0, cut)];
  }
}
