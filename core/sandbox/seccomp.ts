// A network namespace does not hold vsock, by which a program in a virtual machine reaches the hypervisor's host.
import { constants } from 'node:os';
import { declare, pointerTo } from '../system/libc.ts';

const MACHINES: Record<string, { audit: number; socket: number }> = {
  x64: { audit: 0xc000003e, socket: 41 },
  arm64: { audit: 0xc00000b7, socket: 198 },
  riscv64: { audit: 0xc00000f3, socket: 198 },
};
const IO_URING_SETUP = 425;
const FIRST_X32_CALL = 0x40000000;
const AF_VSOCK = 40;

const PR_SET_SECCOMP = 22;
const SECCOMP_MODE_FILTER = 2;
const [LOAD, IF_EQUAL, IF_AT_LEAST, RETURN] = [0x20, 0x15, 0x35, 0x06];
const [CALL_AT, MACHINE_AT, FIRST_ARGUMENT_AT] = [0, 4, 16];
const [ALLOW, FAIL_WITH] = [0x7fff0000, 0x00050000];

const prctl = declare('int prctl(int option, long mode, void *program)');

let installed = false;

/**
 * Refuses vsock sockets, and the two other ways to make one that a filter cannot see into: io_uring, and the system
 * calls of another architecture. A filter is only ever inherited, so it is put on the thread that starts the workers.
 */
export function closeVsock(): void {
  if (installed) return;
  const machine = MACHINES[process.arch];
  if (!machine) throw new Error(`Tasks cannot be confined on ${process.arch} processors.`);
  // Each jump says how many instructions to skip if its test holds, and how many if not.
  const program: [code: number, value: number, ifSo?: number, ifNot?: number][] = [
    [LOAD, MACHINE_AT],
    [IF_EQUAL, machine.audit, 0, 8],
    [LOAD, CALL_AT],
    [IF_AT_LEAST, FIRST_X32_CALL, 6],
    [IF_EQUAL, IO_URING_SETUP, 5],
    [IF_EQUAL, machine.socket, 0, 2],
    [LOAD, FIRST_ARGUMENT_AT],
    [IF_EQUAL, AF_VSOCK, 1],
    [RETURN, ALLOW],
    [RETURN, FAIL_WITH | constants.errno.EAFNOSUPPORT],
    [RETURN, FAIL_WITH | constants.errno.ENOSYS],
  ];
  const words = program.flatMap(([code, value, ifSo = 0, ifNot = 0]) => [code | (ifSo << 16) | (ifNot << 24), value]);
  // The header (a length and a pointer) shares the instructions' memory, which thus lasts until the call is made.
  const filter = new Uint32Array([0, 0, 0, 0, ...words]);
  new BigUint64Array(filter.buffer).set([BigInt(program.length), pointerTo(filter) + 16n]);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter);
  installed = true;
}
