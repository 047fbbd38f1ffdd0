import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect } from 'chai';
import { Ledger } from '../../../../scripts/torture/ledger.ts';
import { seeded } from '../../../../scripts/torture/random.ts';
import { archive, failureOf, openLog, readAll, step } from '../../../core/log/rig.ts';
import { FAULT_KINDS, type Fault, SimDisk } from '../../../core/log/sim-disk.ts';
import { folders } from '../../../support.ts';

/** For a deeper run: SIMULATION_SEEDS=100 npm test -- --grep simulated --timeout 0 */
const SEEDS = Number(process.env.SIMULATION_SEEDS ?? 1);

describe('archiving on a simulated disk', () => {
  let home: string;
  const folder = folders();
  before(() => {
    home = folder();
  });

  /** The archives unpacked in order, then log.jsonl. */
  function wholeLog(disk: SimDisk): Buffer {
    const names = disk.list(join(home, 'archive')).sort((a, b) => Number.parseInt(a, 10) - Number.parseInt(b, 10));
    const archives = names.map((name) => gunzipSync(disk.contents(join(home, 'archive', name))));
    return Buffer.concat([...archives, disk.contents(join(home, 'log.jsonl'))]);
  }

  /** One life of a core: it archives so many times while two writers go on, until it is done or broken. */
  async function live(disk: SimDisk, ledger: Ledger, name: string, times: number): Promise<void> {
    let broken = (_: Error): void => {};
    const exited = new Promise((resolve) => {
      broken = resolve;
    });
    const log = await openLog(home, { disk, broken }).catch((error) => {
      if (disk.hit.size === 0 || !/^(EIO|ENOSPC|kill|fsync of|the process is dead)/.test(error.message)) throw error;
    });
    if (!log) return;
    const write = async (text: string) => {
      const lines = await log.append(text, [step(text)]).catch(() => undefined);
      if (lines) ledger.acknowledged.set(text, lines[0].seq);
      else ledger.refused.add(text);
    };
    const work = async () => {
      for (let round = 0; round < times; round++) {
        await write(`${name} ${round} before`);
        const writers = ['a', 'b'].map(async (writer) => {
          for (let n = 0; n < 3; n++) await write(`${name} ${round} ${writer} ${n} é🚲`);
        });
        const archiving = log.head.bytes > log.file.start.bytes ? archive(log, disk) : undefined;
        await archiving?.catch((error) => {
          if (disk.hit.size === 0) throw error;
        });
        await Promise.all([...writers, write(`${name} ${round} after`)]);
      }
    };
    await Promise.race([exited, work()]);
    // What a dead core had under way must not go on in the next one's life.
    disk.kill();
    for (let turn = 0; turn < 8; turn++) await new Promise(setImmediate);
  }

  async function simulate(seed: number, fault?: Fault, Kind = SimDisk) {
    const random = seeded(seed);
    const disk = new Kind(random);
    const ledger = new Ledger();
    disk.fault = fault;
    for (const [boot, times] of [2, 0].entries()) {
      await live(disk, ledger, `boot ${boot}`, times);
      if (random(2)) disk.cutPower();
      else disk.restart();
    }
    const { operations, hit } = disk;
    disk.fault = undefined;
    disk.cutPower();
    const log = await openLog(home, { disk });
    ledger.judge(wholeLog(disk));
    ledger.acknowledged.set('last', (await log.append('', [step('last')]))[0].seq);
    await archive(log, disk);
    const whole = wholeLog(disk);
    ledger.judge(whole);
    expect(`${(await readAll(log)).join('\n')}\n`, 'what readers get').to.equal(whole.toString());
    expect(disk.paths().filter((path) => /draft|next|superseded/.test(path))).to.eql([]);

    for (const name of disk.list(join(home, 'archive'))) disk.remove(join(home, 'archive', name));
    expect((await openLog(home, { disk })).state, 'the state with no archive left').to.eql(log.state);
    return { operations, hit };
  }

  for (const kind of FAULT_KINDS) {
    for (const forGood of kind === 'kill' ? [false] : [false, true]) {
      it(`leaves every line exactly once, with ${kind} at one operation after another, ${forGood ? 'for good' : 'once'}`, async () => {
        const reached = new Set<string>();
        // These take the same paths as a single EIO does, so the usual run tries only some.
        const stride = SEEDS === 1 && (forGood || kind === 'ENOSPC' || kind === 'short') ? 3 : 1;
        for (let round = 0; round < SEEDS; round++) {
          const { operations } = await simulate(round + 1);
          for (let at = 1; at <= operations; at += stride) {
            const { hit } = await simulate(round * 1000 + at, { at, kind, forGood }).catch((error) => {
              throw new Error(`Round ${round}, operation ${at}: ${error.message}`, { cause: error });
            });
            for (const operation of hit) reached.add(operation);
          }
        }
        expect([...reached]).to.include.members(
          kind === 'short' ? ['write'] : ['write', 'sync', 'rename', 'syncFolder'],
        );
      });
    }
  }

  it("would notice a missing fsync of the archives' folder", async () => {
    class Forgetful extends SimDisk {
      override syncFolder(path: string): void {
        if (!path.endsWith('archive')) super.syncFolder(path);
      }
    }
    const runs = async () => {
      for (let seed = 1; seed <= 10; seed++) await simulate(seed, undefined, Forgetful);
    };
    expect(await failureOf(runs())).to.match(/chain breaks|are lost|incorrect header/);
  });
});
