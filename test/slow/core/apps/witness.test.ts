import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import type { ReaderBox } from '../../../../core/apps/types.ts';
import { Rounds } from '../../../../core/apps/witness/rounds.ts';
import type { TestBox } from '../../../../core/clients/testing/index.ts';
import { signNote, verifierFor } from '../../../../core/proofs/note.ts';
import { loadSigningKey } from '../../../../core/proofs/signing-key.ts';
import { MockWitness } from '../../../core/apps/witness-server.ts';
import { failureOf } from '../../../core/log/rig.ts';
import { rootOf } from '../../../core/proofs/rfc6962.ts';
import { boxes, cleanups, expectRefusal, folders, ok, sharedBox, until } from '../../../support.ts';

const keyOf = async (box: TestBox) => ok(await box.api('GET', '/api/checkpoint/key'));
const write = async (box: TestBox) => ok(await box.api('POST', '/api/notes', { track: 'test', data: 1 }));

describe('the witness app', () => {
  const defer = cleanups();
  const makeFolder = folders();

  /** A witness that knows this box. */
  async function witnessOf(box: TestBox, name = 'witness.example/one') {
    const witness = new MockWitness(name);
    const { origin, key } = await keyOf(box);
    witness.logs.set(origin, key);
    defer(() => witness.close());
    return Object.assign(witness, { entry: await witness.listen(), origin });
  }

  describe('in a box', () => {
    const { start } = boxes();
    const vaultSet = (box: TestBox, entry: string) => box.cli(['vault', 'set', 'WITNESSES'], entry);

    it('keeps cosignatures that verify can require of a checkpoint or an export', async () => {
      const box = await start();
      const [witness, stranger] = [await witnessOf(box), new MockWitness('witness.example/two')];
      const task = await box.spawn();
      await task.finish();
      expectRefusal(await box.api('GET', '/api/checkpoint?witnessed=true'), 404, /No witness has cosigned/);
      await vaultSet(box, witness.entry);
      await box.waitForEvent({ track: 'vault' });
      await box.cli(['apps', 'enable', 'witness']);
      await box.waitForEvent({ track: 'witness' });

      const [file, exported] = [join(makeFolder(), 'checkpoint'), join(makeFolder(), 'export')];
      const { stdout } = await box.cli(['checkpoint', '--witnessed']);
      expect(stdout).to.equal(witness.latest.get(witness.origin)?.checkpoint);
      writeFileSync(file, stdout);
      await box.cli(['export', task.id, exported, '--witnessed']);
      const { key } = await keyOf(box);
      for (const args of [['--checkpoint', file], [exported]]) {
        const [good, bad] = await Promise.all(
          [witness, stranger].map((each) => box.cli(['verify', ...args, '--key', key, '--witness', each.key])),
        );
        expect([good.code, bad.code]).to.eql([0, 1]);
        expect(good.stdout).to.include('witness.example/one cosigned it at 2027-01-15T08:00:00.000Z');
        expect(bad.stdout).to.include('no valid cosignature of the witness witness.example/two');
      }
      expectRefusal(
        await box.api('GET', `/api/tasks/${(await box.spawn()).id}/export?witnessed=true`),
        409,
        /next turn/,
      );
    });

    it('takes a new origin when a witness shows a history that the box signed and has lost', async () => {
      const box = await start();
      const witness = await witnessOf(box);
      const { origin } = witness;
      // What the box signed before its disk was rolled back, of which no file knows.
      const key = loadSigningKey(join(box.home, 'signing.key'));
      const root = rootOf(['lost']);
      const checkpoint = signNote(`${origin}\n1\n${root}\n`, verifierFor(origin, key), key);
      witness.latest.set(origin, { size: 1, root, checkpoint: checkpoint.replace('\n1\n', '\n2\n') });
      witness.servesMonitors = true;
      await vaultSet(box, witness.entry);
      await box.waitForEvent({ track: 'vault' });
      const errorAfterRound = async () => {
        await box.cli(['apps', 'disable', 'witness']);
        await box.cli(['apps', 'enable', 'witness']);
        return until('an error', async () => ok(await box.api('GET', '/api/status')).readers[0].error);
      };
      expect(await errorAfterRound()).to.match(/\(422\).*boxlog checkpoint --new-origin/);
      expect((await keyOf(box)).origin).to.equal(origin);

      witness.latest.set(origin, { size: 1, root, checkpoint });
      expect(await errorAfterRound()).to.include('the box has taken a new origin');
      expect((await keyOf(box)).origin).not.to.equal(origin);
    });
  });

  describe('round by round', () => {
    const box = sharedBox();
    let notes: { witnesses: string[]; checkpoint: string }[];
    beforeEach(async () => {
      notes = [];
      await write(box);
    });

    /** Gives a function that polls once, as if the interval had passed. */
    function roundsWith(entries: string) {
      let size = 0;
      const rounds = new Rounds({
        signal: new AbortController().signal,
        setting: (name) => (name === 'WITNESSES' ? entries : undefined),
        async note(data) {
          notes.push(data as never);
          await write(box);
        },
        checkpoints: {
          size: () => size,
          sign: async () => ok(await box.api('GET', '/api/checkpoint')),
          consistency: async (from, to) => ok(await box.api('GET', `/api/proofs/consistency?from=${from}&to=${to}`)),
          confront: async () => false,
        },
      } as ReaderBox);
      let now = 0;
      return async (afterMs = 60_000) => {
        size = ok(await box.api('GET', '/api/checkpoint')).size;
        now += afterMs;
        await rounds.poll(now);
      };
    }

    it('sends what is new once a minute, and nothing for its own notes', async () => {
      const witness = await witnessOf(box);
      const poll = roundsWith(witness.entry);
      await poll();
      await poll();
      await write(box);
      await poll();
      await write(box);
      await poll(59_000);
      expect([witness.statuses, notes.length]).to.eql([[200, 200], 2]);
    });

    it("learns the witness's size from a 409 after a restart", async () => {
      const witness = await witnessOf(box);
      await roundsWith(witness.entry)();
      await roundsWith(witness.entry)();
      expect(witness.statuses).to.eql([200, 409, 200]);
    });

    it('goes on with the others while one refuses, and notes it once it agrees', async () => {
      const [good, bad] = [await witnessOf(box), await witnessOf(box, 'two')];
      const key = bad.logs.get(bad.origin) as string;
      const poll = roundsWith(`${good.entry},\r\n${bad.entry}`);
      bad.logs.clear();
      expect(await failureOf(poll())).to.match(/^two does not know the origin .* \(404\)/);
      bad.logs.set(bad.origin, good.key);
      expect(await failureOf(poll())).to.match(/^two does not trust this box's key \(403\)/);
      bad.logs.set(bad.origin, key);
      await poll();
      expect(notes.map(({ witnesses }) => witnesses)).to.eql([[good.name], [good.name, 'two']]);
    });

    it('keeps nothing from a witness that is ahead, has another history, signs falsely or is down', async () => {
      const witness = await witnessOf(box);
      const failure = () => failureOf(roundsWith(witness.entry)());
      witness.latest.set(witness.origin, { size: 999, root: rootOf(['x']), checkpoint: '' });
      expect(await failure()).to.match(/has cosigned 999 lines, and the log has \d+ \(409\)/);
      witness.latest.set(witness.origin, { size: 1, root: rootOf(['x']), checkpoint: '' });
      expect(await failure()).to.include('another history of this log (422)');
      witness.latest.clear();
      for (const garble of [
        () => '',
        (line: string) => `\n${line}`,
        (line: string) => line.replace(/.{8}(.{9}\n)/, 'AAAAAAAA$1'),
      ]) {
        witness.garble = garble;
        expect(await failure()).to.include('no cosignature that its key');
      }
      witness.close();
      expect(await failure()).to.include('did not answer');
      expect(notes).to.eql([]);
    });

    it('names what is wrong with its setting', async () => {
      const { key } = new MockWitness('w');
      expect(await failureOf(roundsWith('')())).to.include('WITNESSES is not in the vault');
      expect(await failureOf(roundsWith(key)())).to.include('a verifier key and then an address');
      expect(await failureOf(roundsWith(`http://127.0.0.1 ${key}`)())).to.include('Word 1 of WITNESSES is not');
    });
  });
});
