// boxlog on a real kernel with cgroup v2 and systemd. The tests share one boot, and each goes on from the one before.
import { expect } from 'chai';
import { Guest } from '../../scripts/guest/guest.ts';
import { needsProgram, needsRoot } from '../support.ts';

/** Shell functions for every script. */
const HELPERS = `
soon() { n=0; until eval "$1"; do n=$((n + 1)); [ $n -lt 200 ] || { echo "never: $1"; exit 1; }; sleep 0.5; done; }
cgroup() { echo /sys/fs/cgroup$(sed -n 's/^0:://p' /proc/$1/cgroup); }
core() { pgrep -of 'boxlog(.cjs)? serve'; }
unit() { ps -o unit:80= -p $1; }
sleeper() { pgrep -xf '[^ ]*sleep 9999'; }
`;
const LOOP_MAJOR = 7;
const HOG = `sh -c 'cat /sys/fs/cgroup/memory.max /proc/self/cgroup; head -c 200M /dev/zero | tail'`;

describe('a machine with systemd and cgroup v2', () => {
  needsRoot('building the guest');
  let guest: Guest;
  const sh = (script: string) => guest.sh(HELPERS + script);
  /** As a person who has logged in, and so in a scope that is not delegated. */
  const login = (script: string) =>
    guest.sh(`cat >/tmp/login <<'SCRIPT'\n${HELPERS}${script}\nSCRIPT\nrunuser -l ada -c 'exec sh -e /tmp/login'`);
  const startSleeper = `boxlog run --detach --resume --memory 64MB -- sleep 9999 >/dev/null; soon sleeper`;

  before(async function () {
    needsProgram(this, 'qemu-system-x86_64');
    needsProgram(this, 'mmdebstrap');
    guest = new Guest();
    await guest.booted();
    expect(await sh('stat -fc %T /sys/fs/cgroup')).to.equal('cgroup2fs\n');
  });
  after(() => guest?.close());

  it('passes doctor, which leaves no home and no cgroup', async () => {
    const output = await login(`
      sudo boxlog doctor
      [ ! -e /var/lib/box ] && [ -z "$(find /sys/fs/cgroup -name 'boxlog*')" ]`);
    expect(output).to.match(/^ok +cgroups +Version 2/m);
    expect(output).not.to.match(/^warning/m);
  });

  describe('after the quick start', () => {
    it("has the core in a delegated scope, and the login's cgroup as it was", async () => {
      const output = await login(`
        before=$(cgroup $$)
        sudo boxlog run -- sh -c 'boxlog step hello'
        [ $before = $(cgroup $$) ]
        echo "login: $(unit $$) [$(cat $before/cgroup.subtree_control)] [$(find $before -mindepth 1 -type d)]"
        sudo cat /var/lib/box/core.out`);
      expect(output).to.match(/^login: session-\w+\.scope \[\] \[\]$/m);
      expect(output).not.to.include('plain folders');
      expect(await sh('systemctl show -p Id -p Delegate -p TasksMax -p Slice $(unit $(core))'))
        .to.match(/^Id=boxlog-\w+\.scope$/m)
        .and.include('Delegate=yes')
        .and.include('TasksMax=infinity')
        .and.include('Slice=system.slice');
    });

    it('shows a task its memory limit, and kills nothing but that task for passing it', async () => {
      const output = await login(`
        before=$(core)
        sudo boxlog run --memory 64MB -- ${HOG} || echo "exit $?"
        [ $before = $(core) ]
        systemctl is-active $(unit $$) $(unit $before)`);
      expect(output).to.include('67108864\n0::/\n').and.include('ran out of memory: its limit is 64 MiB');
      expect(output).to.match(/exit 137\nactive\nactive\n$/);
    });

    it('refuses a task more processes', async () => {
      const script = 'for n in $(seq 20); do sleep 60 & echo started $n; done';
      const output = await sh(`boxlog run --processes 8 -- sh -c '${script}' || true`);
      expect(output).to.include('started 7\n').and.not.to.include('started 8');
    });

    it("keeps a task's limits through a reload, and freezes it for a pause", async () => {
      const output = await sh(`
        ${startSleeper}
        systemctl daemon-reload
        cat $(cgroup $(sleeper))/memory.max
        boxlog pause >/dev/null; grep frozen $(cgroup $(sleeper))/cgroup.events
        boxlog resume >/dev/null; grep frozen $(cgroup $(sleeper))/cgroup.events`);
      expect(output).to.match(/^67108864\nfrozen 1\nfrozen 0\n$/m);
    });

    it('gives the core three times the share of processors that a task has', async () => {
      const output = await sh('own=$(cgroup $(sleeper)); cat $own/cpu.weight $own/../boxlog-core/cpu.weight');
      expect(output).to.equal('100\n300\n');
    });

    it('runs a task on a folder through an overlay, with diff and keep', async () => {
      const output = await login(`
        git init -q project; cd project; echo old >note
        sudo boxlog run --folder . -- sh -c 'echo new >note; stat -fc "on %T" .; git status -s'
        cat note; sudo boxlog diff last; sudo boxlog keep last; stat -c 'owner %U' note; cat note`);
      expect(output).to.include('on overlayfs\n?? note\n').and.include('-old\n+new\n');
      expect(output).to.match(/^old$/m);
      expect(output).to.match(/owner ada\nnew\n$/);
    });

    it('leaves no unit, task or loop device when the core is killed', async () => {
      await sh(`
        scope=$(unit $(core)); kill -KILL $(core)
        soon '[ -z "$(systemctl list-units --all --no-legend $scope)" ]'
        soon '! sleeper && [ -z "$(losetup)" ]'`);
    });
  });

  describe('with a core that a login runs', () => {
    it('moves a foreground core alone, which resumes the task and stops on SIGTERM', async () => {
      const output = await login(`
        before=$(cgroup $$)
        sudo boxlog serve &
        soon sleeper
        [ $before = $(cgroup $$) ]
        echo "sudo: $(unit $!), task: $(unit $(sleeper))"
        sudo kill $(pgrep -f '^node .*boxlog serve'); wait $!`);
      expect(output).to.match(/^sudo: session-\w+\.scope, task: boxlog-\w+\.scope$/m);
    });

    it("moves the test kit's core alone", async () => {
      const program = `
        const { startBox } = await import('/opt/boxlog/dist/lib/testing.js');
        const box = await startBox({ isolated: true });
        const { code } = await box.cli(['run', '--', 'true']);
        console.log(code, [process.pid, box.pid].map((pid) => fs.readFileSync('/proc/' + pid + '/cgroup')).join(''));
        await box.close();`;
      expect(await login(`sudo node --input-type=module -e "import fs from 'fs'; ${program}"`)).to.match(
        /^0 0::\/user\.slice\/.*\/session-\w+\.scope\n0::\/system\.slice\/boxlog-\w+\.scope\/boxlog-core\n/,
      );
    });
  });

  describe('with the service installed', () => {
    it('starts no core beside it, and says how to start it', async () => {
      await sh('cp /opt/boxlog/deploy/boxlog.service /etc/systemd/system/; systemctl daemon-reload');
      const output = await login('sudo boxlog run -- true || echo "exit $?"; core || echo none');
      expect(output).to.match(/is not running\. Start it with: sudo systemctl start boxlog\nexit 1\nnone\n$/);
      expect(await sh('boxlog tasks || true')).to.include('Start it with: sudo systemctl start boxlog');
      expect(await sh('boxlog doctor || true')).to.match(
        /^FAILED +service .*\n +Fix: Run: sudo systemctl start boxlog$/m,
      );
    });

    it('waits for it to start, and runs a task with a disk, a terminal and its programs on record', async () => {
      const output = await login(`
        sudo systemctl enable --now boxlog; cd project
        sudo boxlog run --tty --folder . -- sh -c 'tty; stat -fc "on %T" .; stat -c "major %Hd" /tmp' </dev/null
        sudo tail -n 30 /var/lib/box/log.jsonl
        soon sleeper; echo "task: $(unit $(sleeper))"`);
      expect(output).to.include('/dev/pts/0').and.include('on overlayfs').and.include(`major ${LOOP_MAJOR}`);
      expect(output).to.include('"path":"/usr/bin/tty"').and.include('task: boxlog.service');
    });

    it('leads a program that knows no proxy to a listed port', async () => {
      const server = `net.createServer(function (socket) { socket.end('greetings'); this.close(); }).listen(8123, '127.0.0.1')`;
      const output = await sh(`
        node -e "${server}" &
        boxlog run --host 127.0.0.1:8123 -- bash -c 'cat </dev/tcp/127.0.0.1/8123'`);
      expect(output).to.include('greetings');
    });

    it('outlasts a reload and a task that runs out of memory', async () => {
      const output = await sh(`
        systemctl daemon-reload; boxlog run --memory 64MB -- ${HOG} || true
        cat $(cgroup $(sleeper))/memory.max; systemctl show -p ActiveState -p NRestarts boxlog`);
      expect(output).to.include('ran out of memory');
      expect(output).to.match(/67108864\nNRestarts=0\nActiveState=active\n$/);
    });

    for (const [what, command] of [
      ['a restart', 'systemctl restart boxlog'],
      ['a crash', 'kill -KILL $(core)'],
    ]) {
      it(`resumes a task after ${what}`, async () => {
        const output = await sh(`
          before=$(sleeper); ${command}
          soon '[ ! -d /proc/$before ] && sleeper >/dev/null'; cat $(cgroup $(sleeper))/memory.max`);
        expect(output).to.equal('67108864\n');
      });
    }

    it('starts a core for another home, whose task outlasts the stop of its scope, as at a shutdown', async () => {
      const output = await sh(`
        systemctl stop boxlog; echo BOX_HOME=/srv/box >/etc/default/boxlog
        boxlog run -- true; soon sleeper
        scope=$(unit $(core)); systemctl stop $scope; echo "stopped $scope"
        soon '! sleeper >/dev/null'; boxlog run -- true; soon sleeper`);
      expect(output).to.match(/^stopped boxlog-\w+\.scope$/m);
    });
  });
});
