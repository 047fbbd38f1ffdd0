import { codeOf } from '../../../shared/errors.ts';
import type { Hit, Index } from './cluster.ts';
import type { Document } from './document.ts';
import { clausesOf } from './filter.ts';

const PAGE_DOCUMENTS = 1000;

/** What the index holds of one task. */
export interface ShippedTask {
  id: string;
  box: string;
  firstSeq: number;
  lastSeq: number;
  steps: number;
}

export type ShippedEvent = Pick<Document, 'seq' | 'type' | 'line' | 'host'>;

interface Bucket {
  key: string;
  seqs: { min: number; max: number };
  steps: { doc_count: number };
}

const IS_STEP = { term: { type: 'task.step' } };

/** Rejects unless exactly one box has shipped the task. */
export async function findTask(index: Index, id: string, box: string | undefined): Promise<ShippedTask> {
  const { boxes } = await index.aggregate<{ boxes: { buckets: Bucket[] } }>(clausesOf({ task: id, box }), {
    boxes: { terms: { field: 'box' }, aggs: { seqs: { stats: { field: 'seq' } }, steps: { filter: IS_STEP } } },
  });
  const [found, another] = boxes.buckets;
  if (!found) throw new Error(`The index ${index.name} holds no task ${id}. Give a task's whole id.`);
  if (another) throw new Error(`The boxes ${found.key} and ${another.key} both shipped ${id}. Give one as "box".`);
  return { id, box: found.key, firstSeq: found.seqs.min, lastSeq: found.seqs.max, steps: found.steps.doc_count };
}

/** The task's events but its steps, oldest first. A line that was shipped in two versions comes once. */
export async function* eventsOf(index: Index, { id, box, lastSeq }: ShippedTask): AsyncGenerator<ShippedEvent> {
  let seq = 0;
  for (let size = PAGE_DOCUMENTS; seq < lastSeq; ) {
    const filter = [...clausesOf({ task: id, box }), { range: { seq: { gt: seq, lte: lastSeq } } }];
    const query = { bool: { filter, must_not: IS_STEP } };
    let hits: Hit<ShippedEvent>[];
    try {
      hits = await index.search({ query, sort: ['seq', 'hash'], size, _source: ['seq', 'type', 'line', 'host'] });
    } catch (error) {
      // A page of long lines can be more than a reply may hold.
      if (size === 1 || codeOf((error as Error).cause) !== 'UND_ERR_RES_EXCEEDED_MAX_SIZE') throw error;
      size = Math.ceil(size / 10);
      continue;
    }
    for (const { _source: event } of hits) {
      if (event.seq > seq) yield event;
      seq = event.seq;
    }
    if (hits.length < size) return;
  }
}
