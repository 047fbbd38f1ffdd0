// Hands a task's connections to one listener, whatever their port: see the kernel's "BPF sk_lookup program".
// A listener for each port would cover only ports known beforehand, and would keep the task's own servers off them.
import { isIPv4 } from 'node:net';
import { bytesOf } from '../../../shared/addresses.ts';
import type { MachinePort } from '../../../shared/direct.ts';
import { using } from '../../system/files.ts';
import { declare, pointerTo } from '../../system/libc.ts';
import { namespaceOf } from './sockets.ts';

const BPF_CALL = process.arch === 'x64' ? 321 : 280;
const [MAP_CREATE, MAP_UPDATE, PROGRAM_LOAD, LINK_CREATE] = [0, 2, 5, 28];
const [SOCKET_MAP, LOOKUP_PROGRAM, LOOKUP_HOOK] = [18, 30, 36];
const [FIND_IN_MAP, RELEASE_SOCKET, ASSIGN_SOCKET] = [1, 86, 124];
const [COPY, SET, ADD, OR] = [0xbf, 0xb7, 0x07, 0x4f];
const [LOAD_BYTE, LOAD_WORD, LOAD_WIDE, STORE_WORD, STORE_NUMBER] = [0x71, 0x61, 0x18, 0x63, 0x62];
const [SKIP_IF_EQUAL, CALL, EXIT] = [0x15, 0x85, 0x95];
const [STACK, IS_MAP, PASS] = [10, 1, 1];

/** A key of the map is the destination as the kernel shows it: an IPv4 address, an IPv6 address and a port. */
const [KEY_BYTES, DESTINATION_AT] = [24, 40];
const KEY_WORDS = [0, 4, 8, 12, 16, 20];
/** The key for every destination but loopback. Only those that have a route get as far as the program. */
const ELSEWHERE = Buffer.alloc(KEY_BYTES);

type Instruction = [code: number, to?: number, from?: number, offset?: number, value?: number];

const syscall = declare('long syscall(long number, long command, void *request, long bytes)', 'bpf');

/** Each of the request's `parts` is a 32-bit number, or bytes, for which a pointer to them is sent. */
function bpf(command: number, ...parts: (number | Buffer)[]): number {
  const REQUEST_BYTES = 128;
  const data = parts.filter((part) => typeof part !== 'number');
  // The bytes share the request's memory, which thus lasts until the call is made.
  const memory = new Uint32Array((REQUEST_BYTES + Buffer.concat(data).length) / 4);
  const request = Buffer.from(memory.buffer);
  let [at, dataAt] = [0, REQUEST_BYTES];
  for (const part of parts) {
    if (typeof part === 'number') {
      at = request.writeUInt32LE(part, at);
    } else {
      at = request.writeBigUInt64LE(pointerTo(memory) + BigInt(dataAt), at);
      dataAt += part.copy(request, dataAt);
    }
  }
  return syscall(BPF_CALL, command, memory, REQUEST_BYTES);
}

/** Registers 1 to 3 hold a call's arguments, and 0 its result; 6 keeps the connection, and 7 the listener. */
function instructions(map: number): Instruction[] {
  const key = -KEY_BYTES;
  const makeKeyElsewhere = KEY_WORDS.map((at): Instruction => [STORE_NUMBER, STACK, 0, key + at, 0]);
  const assign: Instruction[] = [
    [COPY, 7, 0],
    [COPY, 1, 6],
    [COPY, 2, 7],
    [SET, 3, 0, 0, 0],
    // This fails for UDP, which then goes its usual way.
    [CALL, 0, 0, 0, ASSIGN_SOCKET],
    [COPY, 1, 7],
    [CALL, 0, 0, 0, RELEASE_SOCKET],
  ];
  return [
    [COPY, 6, 1],
    ...KEY_WORDS.flatMap((at): Instruction[] => [
      [LOAD_WORD, 2, 6, DESTINATION_AT + at],
      [STORE_WORD, STACK, 2, key + at],
    ]),
    // Loopback keeps its own key: an IPv4 address that begins with 127, or an IPv6 one that begins with zeros.
    [LOAD_BYTE, 2, STACK, key],
    [LOAD_WORD, 3, STACK, key + 4],
    [SKIP_IF_EQUAL, 2, 0, makeKeyElsewhere.length + 2, 127],
    [OR, 2, 3],
    [SKIP_IF_EQUAL, 2, 0, makeKeyElsewhere.length, 0],
    ...makeKeyElsewhere,
    [LOAD_WIDE, 1, IS_MAP, 0, map],
    [0],
    [COPY, 2, STACK],
    [ADD, 2, 0, 0, key],
    [CALL, 0, 0, 0, FIND_IN_MAP],
    [SKIP_IF_EQUAL, 0, 0, assign.length, 0],
    ...assign,
    [SET, 0, 0, 0, PASS],
    [EXIT],
  ];
}

function loadProgram(map: number): number {
  const words = instructions(map).flatMap(([code, to = 0, from = 0, offset = 0, value = 0]) => [
    code | (to << 8) | (from << 12) | (offset << 16),
    value,
  ]);
  const code = Buffer.from(Int32Array.from(words).buffer);
  // The log, the kernel's version, the flags, the name and the device.
  const unused = Array<number>(11).fill(0);
  return bpf(PROGRAM_LOAD, LOOKUP_PROGRAM, words.length / 2, code, Buffer.from('MIT\0'), ...unused, LOOKUP_HOOK);
}

function keyOf({ address, entry }: MachinePort): Buffer {
  const key = Buffer.alloc(KEY_BYTES);
  key.set(bytesOf(address), isIPv4(address) ? 0 : 4);
  key.writeUInt32LE(entry.port, KEY_BYTES - 4);
  return key;
}

/**
 * Gives `listener` each TCP connection, in its namespace, to these ports or to an address other than loopback. The
 * accepted socket has the address that was dialled. This lasts until the descriptor that is returned is closed.
 */
export function steerTo(listener: number, machinePorts: MachinePort[]): number {
  const keys = [ELSEWHERE, ...machinePorts.map(keyOf)];
  const value = Buffer.from(Int32Array.of(listener).buffer);
  return using(bpf(MAP_CREATE, SOCKET_MAP, KEY_BYTES, value.length, keys.length), (map) => {
    for (const key of keys) bpf(MAP_UPDATE, map, 0, key, value);
    return using(loadProgram(map), (program) =>
      using(namespaceOf(listener), (namespace) => bpf(LINK_CREATE, program, namespace, LOOKUP_HOOK)),
    );
  });
}
