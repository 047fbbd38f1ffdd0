// A worker that does its worst within every limit, and tries to pass some. Arguments: milliseconds, then the acts' names.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { request } from 'node:http';
import { connect } from 'node:net';

const socketPath = process.env.BOX_SOCKET as string;
const [ms, ...names] = process.argv.slice(1);
const end = Date.now() + Number(ms);
const MB = 1e6;

const isOn = (): boolean => Date.now() < end;
/** Empty objects are the most that JSON can make a parser build. */
const objects = (count: number): string => `[${'{},'.repeat(count - 1)}{}]`;

function post(path: string, body: string): Promise<void> {
  return new Promise((resolve) => {
    request({ socketPath, path, method: 'POST' }, (answer) => answer.resume().on('close', resolve))
      .on('error', () => resolve())
      .end(body);
  });
}

async function repeat(work: (round: number) => unknown): Promise<void> {
  for (let round = 0; isOn(); round++) await work(round);
}

const atOnce = (work: (n: number) => unknown) => Promise.all(Array.from({ length: 8 }, (_, n) => work(n)));

/** Sends many requests on one connection without waiting for an answer. */
async function pipeline(head: string, body: string, count: number): Promise<void> {
  const socket = connect(socketPath).on('error', () => {});
  socket.resume().end(`${head} HTTP/1.1\r\nhost: b\r\ncontent-length: ${body.length}\r\n\r\n${body}`.repeat(count));
  const timer = setTimeout(() => socket.destroy(), end - Date.now());
  await new Promise((resolve) => socket.on('close', resolve));
  clearTimeout(timer);
}

const shell = (script: string) =>
  once(spawn('timeout', [String(Number(ms) / 1000), 'sh', '-c', script], { stdio: 'ignore' }), 'exit');

const ACTS: Record<string, () => Promise<unknown>> = {
  async replays() {
    await post('/report/result', JSON.stringify({ key: 'r', ok: true, output: 'x'.repeat(9 * MB) }));
    await repeat(() => pipeline('POST /report/result', '{"key":"r","ok":true}', 450));
  },
  report: () => repeat((round) => post('/report/call', `{"tool":"x","key":"${round}","input":${objects(3.3 * MB)}}`)),
  pending: () => repeat(() => post('/call', `{"tool":"pay","key":"p","input":${objects(0.49 * MB)}}`)),
  input: () => repeat((round) => post('/call', `{"tool":"pay","key":"i${round}","input":${objects(3.3 * MB)}}`)),
  inputs: () => atOnce((n) => post('/call', `{"tool":"slow","key":"s${n}","input":${objects(0.49 * MB)}}`)),
  outputs: () => atOnce((n) => post('/call', JSON.stringify({ tool: 'big', key: `b${n}`, input: 1 }))),
  output: () => repeat((round) => post('/call', JSON.stringify({ tool: 'big', key: `o${round}`, input: round % 2 }))),
  steps: () => repeat(() => post('/step', `{"text":"","key":"${Math.random()}","data":${objects(21_000)}}`)),
  reads: () => repeat(() => pipeline('GET /task', '', 500)),
  refusals: () => repeat(() => pipeline('POST /step', '{', 500)),
  async names() {
    const folder = Array.from({ length: 12 }, () => '\u0001'.repeat(250)).join('/');
    fs.mkdirSync(folder, { recursive: true });
    for (let file = 0; file < 8000 && isOn(); file++) fs.writeFileSync(`${folder}/${file}`, '');
  },
  async diff() {
    const lines = Array.from({ length: 400_000 }, (_, line) => `line ${line}\n`).join('');
    for (let file = 0; file < 8; file++) fs.writeFileSync(`large-${file}`, lines);
  },
  inodes: () => repeat((round) => fs.writeFileSync(`/tmp/empty-${round}`, '')),
  fallocate: () => shell('for n in $(seq 16); do fallocate -l 900M /tmp/taken-$n & done; wait'),
  dirty: () => shell('while :; do dd if=/dev/zero of=/tmp/dirty bs=1M count=400 conv=notrunc; done'),
  programs: () => shell('while :; do /bin/true "$(seq 2000)"; done'),
  printing: () => shell(`yes >/proc/${process.pid}/fd/1`),
  /** Where the kernel shares out processors by session, each of these would get a whole task's turn. */
  crowd: () => shell("for n in $(seq 200); do setsid sh -c 'while :; do :; done' & done; wait"),
  /** What the others are compared with. */
  busy: () => repeat(() => {}),
};

void Promise.allSettled(names.map((name) => (ACTS[name] as () => Promise<unknown>)())).then(() => process.exit(0));
