import { constants } from 'node:os';
import { codeOf, messageOf } from '../../../shared/errors.ts';
import { thisMachine } from '../seccomp.ts';
import { BadCall, Memory } from './memory.ts';
import type { Sight, WatchedTask } from './messages.ts';
import type { Call } from './notifications.ts';
import { readAddress, readMessages } from './read-address.ts';
import { type Exec, readProgram } from './read-program.ts';

const asInt = (argument: bigint): number => Number(BigInt.asIntN(32, argument));

function read(memory: Memory, { thread, number, args }: Call, task: WatchedTask): Sight | undefined {
  const { calls } = thisMachine();
  const [a = 0n, b = 0n, c = 0n, d = 0n, e = 0n, f = 0n] = args;
  const started = (exec: Exec): Sight | undefined => {
    const program = readProgram(memory, exec, task);
    return program && { program };
  };
  const blocked = (host: string | undefined) => (host === undefined ? undefined : { blocked: host });
  switch (number) {
    case calls.execve:
      return started({ thread, folderFd: undefined, path: a, argv: b, env: c });
    case calls.execveat:
      return started({ thread, folderFd: asInt(a), path: b, argv: c, env: d });
    case calls.connect:
      return blocked(readAddress(memory, b, asInt(c)));
    case calls.sendto:
      return blocked(readAddress(memory, e, asInt(f)));
    default:
      return blocked(readMessages(memory, b, number === calls.sendmmsg ? asInt(c) >>> 0 : 1));
  }
}

/** What there is to record of a call, and the error to fail it with, or 0. A call that can't be read never goes ahead. */
export function inspect(call: Call, task: WatchedTask): { sight?: Sight; errno: number } {
  try {
    return { sight: Memory.of(call.thread, (memory) => read(memory, call, task)), errno: 0 };
  } catch (error) {
    if (error instanceof BadCall) return { errno: error.errno };
    const mayNotLook = codeOf(error) === 'EACCES' || codeOf(error) === 'EPERM';
    const failure = mayNotLook ? 'the core may not read its processes, which takes CAP_SYS_PTRACE' : messageOf(error);
    return { sight: { failure }, errno: constants.errno.EPERM };
  }
}
