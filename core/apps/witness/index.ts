import type { App, ReaderBox } from '../types.ts';
import { Rounds } from './rounds.ts';
import { SETTINGS } from './settings.ts';

/** The app gets a new box each time that it is enabled. */
const roundsOf = new WeakMap<ReaderBox, Rounds>();

function poll(box: ReaderBox): Promise<void> {
  const rounds = roundsOf.get(box) ?? new Rounds(box);
  roundsOf.set(box, rounds);
  return rounds.poll(performance.now());
}

export default { name: 'witness', settings: SETTINGS, logReaders: [{ name: 'witness', poll }] } satisfies App;
