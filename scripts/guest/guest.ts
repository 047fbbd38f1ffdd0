// A virtual machine with systemd, cgroup v2 and this build of boxlog. It is emulated, has no network, and keeps nothing.
import { type ChildProcessWithoutNullStreams, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

/** Remove this folder to have the system built anew. */
const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'boxlog-guest');
const KERNEL_FLAGS = [
  'root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off',
  'systemd.unit=multi-user.target systemd.wants=kernel-command-line.service',
  `systemd.run="/bin/sh -c 'mount -r /dev/vdb /opt && exec sh /opt/answer.sh'"`,
];

const runScript = (name: string, ...args: string[]) =>
  execFileSync('sh', [join('scripts/guest', name), ...args], { stdio: ['ignore', 'inherit', 'inherit'] });

export class Guest {
  private readonly folder = mkdtempSync(join(tmpdir(), 'boxlog-guest-'));
  private readonly qemu: ChildProcessWithoutNullStreams;
  private readonly lines: AsyncIterator<string>;
  private readonly gone: Promise<unknown>;

  constructor() {
    if (!existsSync(join(CACHE, 'root.img'))) runScript('make-root.sh', CACHE);
    runScript('make-package-disk.sh', this.folder, process.execPath);
    this.qemu = spawn('setpriv', [
      ...['--pdeathsig', 'KILL', 'qemu-system-x86_64'],
      ...['-nodefaults', '-no-reboot', '-display', 'none', '-nic', 'none'],
      ...['-accel', 'tcg,tb-size=1024', '-cpu', 'Nehalem', '-smp', '1', '-m', '2048'],
      ...['-kernel', join(CACHE, 'vmlinuz'), '-initrd', join(CACHE, 'initrd.img')],
      ...['-append', KERNEL_FLAGS.join(' ')],
      ...['-drive', `file=${join(CACHE, 'root.img')},format=raw,if=virtio,snapshot=on`],
      ...['-drive', `file=${join(this.folder, 'package.img')},format=raw,if=virtio,readonly=on`],
      ...['-serial', `file:${join(this.folder, 'console')}`, '-serial', 'stdio'],
    ]);
    this.qemu.stderr.pipe(process.stderr);
    this.gone = once(this.qemu, 'close');
    this.lines = createInterface(this.qemu.stdout)[Symbol.asyncIterator]();
  }

  async booted(): Promise<void> {
    while (!(await this.nextLine()).endsWith('ready'));
  }

  /** Runs a shell script as root, in a service, and gives all that it printed. Rejects with that if a command fails. */
  async sh(script: string): Promise<string> {
    this.qemu.stdin.write(`${Buffer.from(script).toString('base64')}\n`);
    const [code, encoded = ''] = (await this.nextLine()).split(' ');
    const output = Buffer.from(encoded, 'base64').toString();
    if (code !== '0') throw new Error(`This ended with ${code}:\n${output}`);
    return output;
  }

  async close(): Promise<void> {
    this.qemu.kill('SIGKILL');
    await this.gone;
    rmSync(this.folder, { recursive: true });
  }

  private async nextLine(): Promise<string> {
    const { done, value } = await this.lines.next();
    if (done) throw new Error(`The guest has stopped.\n${readFileSync(join(this.folder, 'console'), 'utf8')}`);
    return value;
  }
}
