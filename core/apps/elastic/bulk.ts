import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { Chunks } from '../http.ts';
import { TURN_CHARS } from '../pace.ts';
import { answerOf, clusterError, type Failure, type Index } from './cluster.ts';
import type { Document } from './document.ts';

/** The waits before sending again what a busy cluster turned away. After the last, the core's own retry takes over. */
const RETRY_WAITS_MS = [100, 400, 1600];

export interface Write {
  id: string;
  document: Document;
}

export interface Outcome {
  write: Write;
  status: number;
  error?: string;
}

export interface Created {
  /** Writes whose id was taken already. */
  taken: Write[];
  /** Writes that the cluster will never take as they are. */
  refused: Outcome[];
}

/** Creates documents and never replaces one. Rejects if any is left whose failure may pass. */
export async function create(index: Index, writes: Write[], signal: AbortSignal): Promise<Created> {
  const result: Created = { taken: [], refused: [] };
  for (let attempt = 0, left = writes; left.length > 0; attempt++) {
    const again: Outcome[] = [];
    for (const outcome of await bulk(index, left)) {
      if (outcome.status === 409) result.taken.push(outcome.write);
      else if (isPermanent(outcome)) result.refused.push(outcome);
      else if (outcome.status >= 300) again.push(outcome);
    }
    if (again[0]) {
      const waitMs = RETRY_WAITS_MS[attempt];
      if (waitMs === undefined) throw clusterError(again[0].status, again[0].error);
      await sleep(waitMs, undefined, { signal });
    }
    left = again.map(({ write }) => write);
  }
  return result;
}

/** Whether the cluster will never take this document. A closed index answers 400 too, but it may be opened again. */
function isPermanent({ status, error }: Outcome): boolean {
  return (status === 400 || status === 413) && error !== 'index_closed_exception';
}

/** The body of a bulk request in parts. A long text makes many, so that none takes long to write. */
function* bulkParts(writes: Write[]): Generator<string> {
  for (const { id, document } of writes) {
    const { text, ...rest } = document;
    yield `{"create":{"_id":"${id}"}}\n${JSON.stringify(rest).slice(0, -1)}${text ? ',"text":[' : ''}`;
    let pieces = 0;
    for (const piece of text ?? []) yield (pieces++ > 0 ? ',' : '') + JSON.stringify(piece);
    yield text ? ']}\n' : '}\n';
  }
}

export function bulkBody(writes: Write[]): string {
  return [...bulkParts(writes)].join('');
}

/** The body in chunks, with other work let in between them. Joining them would hold a second copy of a large event. */
async function pacedBody(writes: Write[]): Promise<Chunks> {
  const chunks: Buffer[] = [];
  let chunk = '';
  for (const part of bulkParts(writes)) {
    chunk += part;
    if (chunk.length < TURN_CHARS) continue;
    chunks.push(Buffer.from(chunk));
    chunk = '';
    await nextTurn();
  }
  return new Chunks([...chunks, Buffer.from(chunk)]);
}

/** One outcome for each write. A request that is too large for the cluster, or a proxy before it, goes in halves. */
async function bulk(index: Index, writes: Write[]): Promise<Outcome[]> {
  const reply = await index.send(
    'POST',
    '/_bulk?filter_path=items.*.status,items.*.error.type',
    await pacedBody(writes),
  );
  if (reply.status === 413) {
    if (writes.length === 1) return writes.map((write) => ({ write, status: 413, error: 'request_too_large' }));
    const half = writes.length >> 1;
    return [...(await bulk(index, writes.slice(0, half))), ...(await bulk(index, writes.slice(half)))];
  }
  const { items } = answerOf<{ items?: { create?: { status: number; error?: Failure } }[] }>(reply);
  return writes.map((write, at) => {
    const item = items?.[at]?.create;
    if (!item) throw new Error('The search cluster did not say what became of each event. Check ELASTIC_URL.');
    return { write, status: item.status, error: item.error?.type };
  });
}
