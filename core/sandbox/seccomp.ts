// The filter on a confined task's system calls. It refuses a few, and has the kernel ask the watcher about others.
import { constants } from 'node:os';
import { codeOf } from '../../shared/errors.ts';
import { declare, pointerTo } from '../system/libc.ts';

const X64_CALLS = {
  ...{ socket: 41, connect: 42, sendto: 44, sendmsg: 46, sendmmsg: 307 },
  ...{ execve: 59, execveat: 322, seccomp: 317, fallocate: 285, ioctl: 16 },
};
const GENERIC_CALLS: typeof X64_CALLS = {
  ...{ socket: 198, connect: 203, sendto: 206, sendmsg: 211, sendmmsg: 269 },
  ...{ execve: 221, execveat: 281, seccomp: 277, fallocate: 47, ioctl: 29 },
};
const MACHINES: Record<string, { audit: number; calls: typeof X64_CALLS }> = {
  x64: { audit: 0xc000003e, calls: X64_CALLS },
  arm64: { audit: 0xc00000b7, calls: GENERIC_CALLS },
  riscv64: { audit: 0xc00000f3, calls: GENERIC_CALLS },
};
const IO_URING_SETUP = 425;
const FIRST_X32_CALL = 0x40000000;
const AF_VSOCK = 40;
const PUNCH_HOLE = 2;
/** FS_IOC_RESVSP, FS_IOC_RESVSP64 and FS_IOC_ZERO_RANGE, which do what fallocate does. */
const RESERVING_REQUESTS = [0x40305828, 0x4030582a, 0x40305839];

const SET_MODE_FILTER = 1;
const NEW_LISTENER = 1 << 3;
/** Once the watcher has a call, only a fatal signal interrupts it. Linux 5.19 brought this. */
const WAIT_KILLABLE = 1 << 5;

const [LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN] = [0x20, 0x15, 0x35, 0x45, 0x06];
const [CALL_AT, MACHINE_AT, ARGUMENTS_AT] = [0, 4, 16];
const [ALLOW, ASK_WATCHER, FAIL_WITH] = [0x7fff0000, 0x7fc00000, 0x00050000];
const { EAFNOSUPPORT, EBUSY, ENOSYS, EOPNOTSUPP } = constants.errno;

/** A jump says how many instructions to skip if its test holds, and how many if not. */
type Instruction = [code: number, value: number, ifSo?: number, ifNot?: number];

export interface FilterOptions {
  watchPrograms: boolean;
  /** Refuses to reserve disk space, for a task whose disk use is only measured: one such call can take gigabytes. */
  noPreallocation: boolean;
}

const seccomp = declare('long syscall(long number, long operation, long flags, void *program)', 'seccomp');

/** This processor's numbers for the system calls. Throws on one that is not known. */
export function thisMachine() {
  const machine = MACHINES[process.arch];
  if (!machine) throw new Error(`Tasks cannot be confined on ${process.arch} processors.`);
  return machine;
}

const always = (action: number): Instruction[] => [[RETURN, action]];

const when = (test: number, value: number, then: Instruction[]): Instruction[] => [
  [test, value, 0, then.length],
  ...then,
];

/** Tests the low 32 bits of an argument, which is all that the kernel reads of these. */
const byArgument = (index: number, test: number, value: number, ifSo: number, ifNot: number): Instruction[] => [
  [LOAD, ARGUMENTS_AT + 8 * index],
  ...when(test, value, always(ifSo)),
  ...always(ifNot),
];

function preallocationRules(): Instruction[] {
  const { calls } = thisMachine();
  return [
    ...when(IF_EQUAL, calls.fallocate, byArgument(1, IF_ANY_BIT, PUNCH_HOLE, ALLOW, FAIL_WITH | EOPNOTSUPP)),
    ...when(IF_EQUAL, calls.ioctl, [
      [LOAD, ARGUMENTS_AT + 8],
      ...RESERVING_REQUESTS.flatMap((request) => when(IF_EQUAL, request, always(FAIL_WITH | EOPNOTSUPP))),
      ...always(ALLOW),
    ]),
  ];
}

function instructions({ watchPrograms, noPreallocation }: FilterOptions): Instruction[] {
  const { audit, calls } = thisMachine();
  const watched = [calls.connect, calls.sendmsg, calls.sendmmsg];
  if (watchPrograms) watched.push(calls.execve, calls.execveat);
  return [
    // The calls of another architecture, and those made through io_uring, would get past every rule below.
    [LOAD, MACHINE_AT],
    [IF_EQUAL, audit, 1],
    ...always(FAIL_WITH | ENOSYS),
    [LOAD, CALL_AT],
    ...when(IF_AT_LEAST, FIRST_X32_CALL, always(FAIL_WITH | ENOSYS)),
    ...when(IF_EQUAL, IO_URING_SETUP, always(FAIL_WITH | ENOSYS)),
    // A network namespace does not hold vsock, by which a program in a virtual machine reaches the hypervisor's host.
    ...when(IF_EQUAL, calls.socket, byArgument(0, IF_EQUAL, AF_VSOCK, FAIL_WITH | EAFNOSUPPORT, ALLOW)),
    // A task may add filters of its own, but no listener: that would be asked in the watcher's place.
    ...when(IF_EQUAL, calls.seccomp, byArgument(1, IF_ANY_BIT, NEW_LISTENER, FAIL_WITH | EBUSY, ALLOW)),
    // With no address, this is an ordinary write to a connection.
    ...when(IF_EQUAL, calls.sendto, byArgument(5, IF_EQUAL, 0, ALLOW, ASK_WATCHER)),
    ...watched.flatMap((call) => when(IF_EQUAL, call, always(ASK_WATCHER))),
    ...(noPreallocation ? preallocationRules() : []),
    ...always(ALLOW),
  ];
}

/**
 * Puts the filter on this thread, for good, and so on all that it starts. Returns the listener: the descriptor on which
 * the kernel asks. Once that is closed, every call that it would ask about fails.
 */
export function takeFilter(options: FilterOptions): number {
  const program = instructions(options);
  const words = program.flatMap(([code, value, ifSo = 0, ifNot = 0]) => [code | (ifSo << 16) | (ifNot << 24), value]);
  // The header (a length and a pointer) shares the instructions' memory, which thus lasts until the call is made.
  const filter = new Uint32Array([0, 0, 0, 0, ...words]);
  new BigUint64Array(filter.buffer).set([BigInt(program.length), pointerTo(filter) + 16n]);
  const install = (flags: number) => seccomp(thisMachine().calls.seccomp, SET_MODE_FILTER, flags, filter);
  try {
    return install(NEW_LISTENER | WAIT_KILLABLE);
  } catch (error) {
    if (codeOf(error) === 'EINVAL') return install(NEW_LISTENER);
    if (codeOf(error) !== 'EBUSY') throw error;
    throw new Error('Tasks cannot be confined here: another program already intercepts the system calls of the core.');
  }
}
