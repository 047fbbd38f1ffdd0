import { spawnProcess } from '../system/spawn.ts';
import { spawnPiped } from './process.ts';

/**
 * The first process of the task's PID namespace is a `cat` that runs as root, reaps orphans and reads from the core.
 * When that input closes, because the core wants it or has died, it ends, and the kernel kills all the rest.
 * The shell around it then removes the task's cgroups, so not even a dead core leaves them.
 */
const HOLD = `
cd /
trap '' PIPE
exec 4<&0
unshare --mount --net --ipc --uts --pid --fork --mount-proc env --ignore-signal=CHLD cat <&4 &
echo $!
wait
rmdir -- "$@"`;

/** Keeps a task's namespaces in being. */
export interface Holder {
  /** A process in the namespaces, whose children are in the PID namespace. */
  pid: number;
  /** Kills every process in them. */
  release(): void;
  /** Resolves once no process, mount or cgroup of the task is left. */
  gone: Promise<unknown>;
}

/** Makes new namespaces, which so far show the host's files. Rejects with the reason if the machine has none to give. */
export async function startHolder(cgroups: string[], lock: number): Promise<Holder> {
  // Node's own call would fork the core, which takes longer than all that the shell does.
  const { child, streams, finish } = await spawnPiped(
    ['/bin/sh', '-c', HOLD, 'boxlog-task', ...cgroups],
    undefined,
    (argv, options) => spawnProcess(argv, { ...options, stdio: [...options.stdio, lock] }),
  );
  const { stdin, stdout, stderr } = streams;
  const gone = child.ended.then(finish);
  return new Promise((resolve, reject) => {
    let [output, errors] = ['', ''];
    // `cat` sends this back once it runs.
    stdin.write('ready\n');
    stderr.on('data', (text) => {
      errors += text;
    });
    stdout.on('data', (text) => {
      output += text;
      const pid = Number(output.match(/^(\d+)\n/m)?.[1]);
      if (pid && output.includes('ready\n')) resolve({ pid, gone, release: () => void stdin.destroy() });
    });
    stderr.on('end', () => {
      reject(new Error(`This machine cannot give a task its namespaces (${errors.split('\n')[0]}).`));
    });
  });
}
