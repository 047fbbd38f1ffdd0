// What scrubbing costs by itself: on a step, on texts that are made to be slow, and to prepare.
import { encodeFields } from '../../shared/fields.ts';
import { sha256 } from '../../shared/hash.ts';
import { fingerprintsOf } from '../../shared/scrub/fingerprints.ts';
import { Scrubber } from '../../shared/scrub/scrubber.ts';
import { figure, heading, interleave, ratio, time } from './measure.ts';
import { seeded, stepsOf, textOf, vaultOf } from './text.ts';

const TEXT_CHARS = 9e6;
const STEPS = 20_000;

const HOSTILE = {
  backslashes: '\\',
  'mixed escapes': `%5Cn\\u0025${'a'.repeat(40)}\n`,
  'URLs with passwords': 'a://a:b@c ',
  'the starts of keys': 'sk-proj-',
};

export async function run(): Promise<void> {
  heading('Scrubbing');
  const values = Object.values(vaultOf(20));
  const fingerprints = ['admin', 'metrics'].map(sha256).flatMap(fingerprintsOf);
  const scrubber = new Scrubber({ values, fingerprints, credentials: [] });

  const steps = stepsOf(STEPS, 300);
  const encoding = (each: Scrubber) => async () =>
    (1000 * (await time(() => steps.map((step) => encodeFields('task.step', step, each))))) / STEPS;
  const micros = await interleave({ all: encoding(scrubber), vault: encoding(scrubber.vaultOnly) });
  ratio('Writing a step, with credentials hidden', micros.all, ' µs', "with the vault's alone", micros.vault);

  const ordinary = textOf(TEXT_CHARS, seeded(1));
  for (const [name, unit] of Object.entries(HOSTILE)) {
    const text = unit.repeat(TEXT_CHARS / unit.length);
    const ms = await interleave({
      hostile: () => time(() => scrubber.scrub(text)),
      ordinary: () => time(() => scrubber.scrub(ordinary)),
    });
    ratio(`9 MB of ${name}`, ms.hostile, ' ms', 'ordinary text', ms.ordinary);
  }

  const lines = Array.from({ length: 7000 }, (_, n) => sha256(String(n)).slice(0, 8)).join('\n');
  figure('Preparing a secret of 7,000 lines', await time(() => new Scrubber([lines])), ' ms');
  const many = Object.values(vaultOf(10_001));
  const large = new Scrubber(many.slice(0, -1));
  figure('Adding a secret to 10,000', await time(() => new Scrubber(many, large)), ' ms');
}
