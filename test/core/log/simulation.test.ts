import { join } from 'node:path';
import { expect } from 'chai';
import { besideLog } from '../../../core/log/backup.ts';
import { LogDamaged } from '../../../core/log/log.ts';
import { Ledger } from '../../../scripts/torture/ledger.ts';
import { seeded } from '../../../scripts/torture/random.ts';
import { chained, folders } from '../../support.ts';
import { failureOf, openLog, readAll, step, steps } from './rig.ts';
import { FAULT_KINDS, type Fault, SimDisk } from './sim-disk.ts';

/** For a deeper run: SIMULATION_SEEDS=100 npm test -- --grep simulated --timeout 0 */
const SEEDS = Number(process.env.SIMULATION_SEEDS ?? 1);
const BOOTS = 3;
const WRITERS = ['ta', 'tb', 'tc'];
const APPENDS = 3;

const STARTS = {
  'no log': undefined,
  'a log with a torn tail': Buffer.from(`${chained(steps(3))}{"seq":4,"text":"🚲`).subarray(0, -1),
};

describe('the log on a simulated disk', () => {
  let home: string;
  const folder = folders();
  before(() => {
    home = folder();
  });

  /** One life of a core: it boots and writes until it is done or broken. Returns whether it booted. */
  async function live(disk: SimDisk, ledger: Ledger, random, name: string): Promise<boolean> {
    let broken = (_: Error): void => {};
    const exited = new Promise((resolve) => {
      broken = resolve;
    });
    const log = await openLog(home, { disk, broken }).catch((error) => {
      if (error instanceof LogDamaged || disk.hit.size === 0) throw error;
    });
    if (!log) return false;
    // What a boot serves must last, just as if it had been acknowledged.
    const served = disk.contents(join(home, 'log.jsonl')).toString().split('\n').slice(0, -1);
    for (const { text, seq } of served.map((line) => JSON.parse(line))) {
      if (!ledger.acknowledged.has(text)) ledger.acknowledged.set(text, seq);
    }
    const writing = WRITERS.map(async (task) => {
      for (let n = 0; n < APPENDS; n++) {
        if (random(2)) await new Promise(setImmediate);
        const texts = Array.from({ length: 1 + random(3) }, (_, part) => `${name} ${task} ${n} ${part} é🚲`);
        const drafts = texts.map((text) => step(text, task));
        const lines = await log.append(task, drafts).catch(() => undefined);
        for (const [part, text] of texts.entries()) {
          if (lines) ledger.acknowledged.set(text, lines[0].seq + part);
          else ledger.refused.add(text);
        }
      }
    });
    await Promise.race([exited, Promise.all(writing)]);
    expect(log.state, 'the lines applied').to.have.length(log.head.seq);
    return true;
  }

  /** Several lives with a fault among them, then a power cut, a boot on a healthy disk, and the one rule. */
  async function simulate(start: Buffer | undefined, seed: number, fault?: Fault, Kind = SimDisk) {
    const random = seeded(seed);
    const disk = new Kind(random);
    const ledger = new Ledger();
    const path = join(home, 'log.jsonl');
    if (start) disk.put(path, start);
    disk.fault = fault;
    for (let boot = 0; boot < BOOTS; boot++) {
      await live(disk, ledger, random, `boot ${boot}`);
      if (random(2)) disk.cutPower();
      else disk.restart();
      // No real core boots twice in a millisecond, which would give two torn tails one name.
      while (disk.paths().includes(besideLog(path, 'torn')));
    }
    const { operations, hit } = disk;
    disk.fault = undefined;
    disk.cutPower();
    const log = await openLog(home, { disk });
    ledger.acknowledged.set('last', (await log.append('', [step('last')]))[0].seq);
    ledger.judge(disk.contents(path));
    expect(`${(await readAll(log)).join('\n')}\n`, 'what readers get').to.equal(disk.contents(path).toString());
    if (start) {
      const tail = start.subarray(start.lastIndexOf('\n') + 1);
      const isSaved = disk.paths().some((other) => disk.contents(other).equals(tail));
      const hadNoRoom = fault?.kind === 'ENOSPC' || fault?.kind === 'short';
      expect(isSaved || hadNoRoom, 'the torn tail is saved').to.equal(true);
    }
    return { operations, hit, ledger };
  }

  for (const [name, start] of Object.entries(STARTS)) {
    for (const kind of FAULT_KINDS) {
      for (const forGood of kind === 'kill' ? [false] : [false, true]) {
        it(`keeps the rule from ${name}, with ${kind} at each operation in turn, ${forGood ? 'for good' : 'once'}`, async () => {
          const reached = new Set<string>();
          for (let seed = 1; seed <= SEEDS; seed++) {
            const { operations } = await simulate(start, seed);
            for (let at = 1; at <= operations; at++) {
              const { hit } = await simulate(start, seed, { at, kind, forGood }).catch((error) => {
                throw new Error(`Seed ${seed}, operation ${at}: ${error.message}`, { cause: error });
              });
              for (const operation of hit) reached.add(operation);
            }
          }
          expect([...reached]).to.include.members(
            kind === 'short' ? ['write'] : ['open', 'read', 'write', 'sync', 'syncFolder'],
          );
        });
      }
    }
  }

  it('would notice a missing fsync', async () => {
    class NoSync extends SimDisk {
      protected override sync(): void {}
    }
    expect(await failureOf(simulate(undefined, 1, undefined, NoSync))).to.match(/acknowledged events are lost/);
  });

  it("would notice a missing fsync of the log's folder", async () => {
    class NoFolderSync extends SimDisk {
      override syncFolder(): void {}
    }
    // A folder may reach the disk by itself, so not every run loses it.
    const runs = async () => {
      for (let seed = 1; seed <= 10; seed++) await simulate(undefined, seed, undefined, NoFolderSync);
    };
    expect(await failureOf(runs())).to.match(/acknowledged events are lost/);
  });

  describe('with a write that fails part of the way', () => {
    /** A log whose file takes no byte past `room`, and whose other operations are replaced by `broken`. */
    async function cramped(room: number, faulty = {}) {
      const disk = new SimDisk(seeded(1));
      const errors: string[] = [];
      const open = disk.open.bind(disk);
      disk.open = (path) => {
        const file = open(path);
        return { ...file, write: (bytes, at) => file.write(bytes.subarray(0, Math.max(0, room - at)), at), ...faulty };
      };
      const log = await openLog(home, { disk, broken: (error) => errors.push(error.message) });
      return { log, errors };
    }

    it('refuses only the appends of the batch that do not fit', async () => {
      const { log } = await cramped(1000);
      const texts = ['small', 'x'.repeat(2000), 'small too'];
      const [first, large, last] = await Promise.allSettled(texts.map((text) => log.append(text, [step(text)])));
      expect([first.value[0].seq, large.reason.code, last.value[0].seq]).to.eql([1, 'disk_full', 2]);
    });

    it('answers nobody and gives up if it cannot be cut off', async () => {
      const truncate = () => expect.fail('EIO: truncate');
      const { log, errors } = await cramped(100, { truncate });
      let answers = 0;
      for (const text of ['one', 'two']) {
        void log.append('', [step(text)]).finally(() => answers++);
        for (let turn = 0; turn < 5; turn++) await new Promise(setImmediate);
      }
      expect(errors).to.eql(['a failed write to the log could not be cut off (EIO: truncate)']);
      expect(answers).to.equal(0);
    });
  });
});
