import { expect } from 'chai';
import fc from 'fast-check';
import { DetachKeys } from '../../../core/clients/cli/terminal/keys.ts';
import { Scrubber } from '../../../shared/scrub/scrubber.ts';
import { mask } from '../../../shared/scrub/spans.ts';
import { allowedOnly } from '../../../shared/terminal/allowed.ts';
import { Modes } from '../../../shared/terminal/modes.ts';
import { plainText, spansOnScreen } from '../../../shared/terminal/plain-text.ts';
import { SequenceReader, splitSequences } from '../../../shared/terminal/sequences.ts';
import { terminals } from '../../core/clients/cli/terminal/rig.ts';
import { boxes } from '../../support.ts';

function filtered(...chunks) {
  const reader = new SequenceReader();
  return chunks.flatMap((chunk) => allowedOnly(reader.read(chunk))).join('');
}

describe("a terminal's output", () => {
  it('keeps what draws, asks for sizes and colours, and links to the web', () => {
    const kept = ['\x1b[38:2::1:2:3m', '\x1b[?1049;25h', '\x1b[>1u', '\x1b[6n', '\x1b]11;?\x07', '\x1b]0;tïtle\x1b\\'];
    for (const sequence of [...kept, '\x1b]8;;https://example.test\x07', '\x1b]8;;\x07', '\x1bM', '\r\n\b\t\x07密']) {
      expect(filtered(...sequence)).to.equal(sequence);
    }
  });

  it('loses what reaches the clipboard, files or printer, or has the terminal type', () => {
    for (const sequence of [
      ...[
        '\x1b]52;c;?\x07',
        '\x1b]1337;File=x\x07',
        '\x1b]8;;file:///etc\x07',
        '\x1b]9;7;"cmd"\x07',
        '\x1b]11;red\x07',
      ],
      ...['\x1b[21t', '\x1b[8;1;1t', '\x1b[5i', '\x1b[2h', '\x1b[?3h', '\x1bc', '\x05', '\x9b'],
      ...['\x1bPtmux;x\x1b\\', '\x1b_Gt=f;L2V0Yw==\x1b\\', `\x1b]52;c;${'A'.repeat(20_000)}\x1b\\`],
    ]) {
      expect(filtered('a', ...sequence.match(/[\s\S]{1,999}/g), 'b'), JSON.stringify(sequence.slice(0, 20))).to.equal(
        'ab',
      );
    }
  });

  it('loses a link whose parameters hold a control character, which could end it and begin another sequence', () => {
    for (const control of ['\x9c\x9b21t', '\x18', '\x05']) {
      expect(filtered(`a\x1b]8;id=${control};https://example.test\x07b`)).to.equal('ab');
    }
    const link = '\x1b]8;id=1;https://example.test\x07';
    expect(filtered(link)).to.equal(link);
  });

  it('has only allowed sequences, however they are nested or cut', () => {
    const piece = fc.constantFrom('\x1b', '[', ']', '\\', '\x07', '52;', '0;', '21', 't', 'm', 'P', '?', '\x05', '\r');
    const chunks = fc.array(fc.array(piece).map((pieces) => pieces.join('')));
    const holds = fc.property(chunks, (given) => {
      const shown = filtered(...given);
      expect(allowedOnly(splitSequences(shown)).join('')).to.equal(shown);
    });
    fc.assert(holds, { seed: 1, numRuns: 2000 });
  });

  it('can be undone, and done again in another terminal', () => {
    const modes = new Modes();
    expect(modes.leave()).to.equal('');
    modes.see(splitSequences('\x1b[>1u\x1b[?1049h\x1b[>5u\x1b[?1000;2004h\x1b[?1000l\x1b[?25l\x1b='));
    expect(modes.enter()).to.equal('\x1b[>1u\x1b[?1049h\x1b[>5u\x1b[?2004h\x1b[?25l\x1b=');
    expect(modes.leave()).to.equal('\x1b[<99u\x1b[?1049l\x1b[<99u\x1b[?2004l\x1b[?25h\x1b>');
  });

  it('is stored without what was drawn over, such as the beginnings of a typed secret', () => {
    expect(plainText('10%\r\x1b[1m99%\r\nab\b \bc\r\n')).to.equal('99%\nac\n');
    expect(plainText('top\r\n> se\r\n\x1b[2K\x1b[1A\x1b[2K\x1b[G> secret\x1b[2Cend')).to.equal('top\n> secret end');
  });

  it('has a secret hidden that was typed a letter at a time, or wrapped in a frame', () => {
    const secret = 'made-up-value-Zq81';
    const scrubber = new Scrubber([secret]);
    const typed = [...secret].map((letter, at) => `\x1b[5;${at + 1}H${letter}\x1b[?25h`).join('');
    for (const drawn of [typed, `${secret.slice(0, 7)} │\r\n│ \x1b[1m${secret.slice(7)}`]) {
      const text = plainText(drawn);
      expect(mask(text, spansOnScreen(text, scrubber)).text).to.equal('[a vault key]');
    }
  });
});

describe('the keys that detach', () => {
  const read = (...chunks) => {
    const keys = new DetachKeys();
    return chunks.map((chunk) => keys.read(chunk)).map(({ keys, detach }) => (detach ? `${keys}<detach>` : keys));
  };

  it('are seen in every encoding, and all others pass', () => {
    expect(read('a\x1d', 'd')).to.deep.equal(['a', '<detach>']);
    expect(read('\x1b[93;5u', '\x1b[93;5:3u\x1b[57442;1:3u', '\x1b[100u')).to.deep.equal(['', '', '<detach>']);
    expect(read('\x1b[27;5;93~d')).to.deep.equal(['<detach>']);
    expect(read('\x1d\x1dd', '\x1dx', '\x1b', '\xff')).to.deep.equal(['\x1dd', '\x1dx', '\x1b', '\xff']);
  });
});

describe("a task's output on a real terminal", () => {
  const { start } = boxes();
  const open = terminals();

  it('has no control character that was put inside a link', async () => {
    const link = String.raw`\033]8;id=\302\234\302\23321t;https://example.test\007`;
    const terminal = await open(await start(), `boxlog run -- printf 'be${link}%s' fore`);
    await terminal.shows('before');
    expect(terminal.output).not.to.include('21t');
  });
});
