import { messageOf } from '../../../shared/errors.ts';
import type { ReaderBox } from '../types.ts';
import { cosign } from './protocol.ts';
import { intervalMsOf, type Witness, witnessesOf } from './settings.ts';

/** Sends the witnesses a checkpoint now and then, and keeps their cosignatures as a note. */
export class Rounds {
  private readonly box: ReaderBox;
  /** What each witness last cosigned, by its key. After a restart, its 409 tells the size. */
  private readonly cosigned = new Map<string, { origin: string; size: number }>();
  private last = { at: Number.NEGATIVE_INFINITY, witnesses: '', failures: [] as string[] };
  /**
   * The log's size after the last round, counting that round's own note. Only lines past this call for another round,
   * or each round's note would cause the next.
   */
  private quietSize = 0;
  /** The log's size at the last round that covered something other than this app's own notes. */
  private newsSize = 0;

  constructor(box: ReaderBox) {
    this.box = box;
  }

  /** Does a round if one is due. Rejects for as long as the last round has failed with some witness. */
  async poll(nowMs: number): Promise<void> {
    const { setting, checkpoints } = this.box;
    const witnesses = setting('WITNESSES') ?? '';
    const hasWaited = nowMs - this.last.at >= intervalMsOf(setting);
    const hasWork = checkpoints.size() > this.quietSize || this.last.failures.length > 0;
    if ((hasWaited && hasWork) || witnesses !== this.last.witnesses || !witnesses) {
      const failures = await this.round(witnessesOf(setting));
      this.last = { at: nowMs, witnesses, failures };
    }
    if (this.last.failures.length > 0) throw new Error(this.last.failures.join(' '));
  }

  private async round(witnesses: Witness[]): Promise<string[]> {
    const { box } = this;
    const signed = await box.checkpoints.sign();
    const { origin, size } = signed;
    if (size !== this.quietSize) this.newsSize = size;
    // While one witness is down, the rounds go on. The others' cosignatures of an idle log are not worth a note.
    let isNews = false;
    const answers = await Promise.allSettled(
      witnesses.map(async (witness) => {
        const known = this.cosigned.get(witness.verifier.text);
        const knownSize = known?.origin === origin ? known.size : 0;
        const line = await cosign(witness, signed, knownSize, box);
        isNews ||= knownSize < this.newsSize;
        return { witness, line };
      }),
    );
    const given = answers.flatMap((answer) => (answer.status === 'fulfilled' ? [answer.value] : []));
    if (isNews) {
      const text = given.map(({ line }) => line).join('');
      await box.note({
        witnesses: given.map(({ witness }) => witness.verifier.name),
        checkpoint: signed.checkpoint + text,
      });
    }
    for (const { witness } of given) this.cosigned.set(witness.verifier.text, { origin, size });
    this.quietSize = size + (isNews ? 1 : 0);
    return answers.flatMap((answer) => (answer.status === 'rejected' ? [messageOf(answer.reason)] : []));
  }
}
