import { constants } from 'node:os';
import { codeOf, messageOf } from '../../../shared/errors.ts';
import type { Target } from '../../../shared/hosts.ts';
import { thisMachine } from '../seccomp.ts';
import { blockedHostOf, isTcp } from './direct.ts';
import { BadCall, Memory, pointerAt } from './memory.ts';
import type { Sight, WatchedTask } from './messages.ts';
import type { Call } from './notifications.ts';
import { readAddress, readMessages } from './read-address.ts';
import { type Exec, readProgram } from './read-program.ts';

const { calls } = thisMachine();

function read(memory: Memory, { thread, number, args }: Call, task: WatchedTask): Sight | undefined {
  const pointer = (index: number) => pointerAt(args, 8 * index);
  const int = (index: number) => args.readInt32LE(8 * index);
  const started = (exec: Exec): Sight | undefined => {
    const program = readProgram(memory, exec, task);
    return program && { program };
  };
  const blocked = (host: string | undefined) => (host === undefined ? undefined : { blocked: host });
  const judge = (target: Target) => blockedHostOf(target, task.steered, () => isTcp(thread, int(0)));
  switch (number) {
    case calls.execve:
      return started({ thread, folderFd: undefined, path: pointer(0), argv: pointer(1), env: pointer(2) });
    case calls.execveat:
      return started({ thread, folderFd: int(0), path: pointer(1), argv: pointer(2), env: pointer(3) });
    case calls.connect:
      return blocked(readAddress(memory, pointer(1), int(2), judge));
    case calls.sendto:
      return blocked(readAddress(memory, pointer(4), int(5), judge));
    default:
      return blocked(readMessages(memory, pointer(1), number === calls.sendmmsg ? int(2) >>> 0 : 1, judge));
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
