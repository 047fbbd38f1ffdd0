import type { Setting } from '../http.ts';
import { Index } from './cluster.ts';

const PAGE_DOCUMENTS = 10_000;
/** How many of a box's tasks are looked for under other box ids. */
const SAMPLED_TASKS = 1000;

export interface LineHash {
  seq: number;
  /** Hex SHA-256 of the line's bytes. */
  hash: string;
}

/**
 * Compares a log with the hashes that were shipped for it, a page at a time. It is ok when something was shipped and
 * the log holds all of that unchanged. Rejects if the cluster cannot be asked.
 *
 * On a live box, `lines` must not fix where the log ends before it is first read, or the log would seem shortened.
 */
export async function compareWithShipped(
  lines: AsyncIterable<LineHash>,
  boxId: string,
  setting: Setting,
): Promise<{ ok: boolean; message: string }> {
  const index = new Index(setting);
  const fail = (message: string) => ({ ok: false, message });
  const ofBox = { term: { box: boxId } };
  const [newest] = await index.search({ query: ofBox, sort: [{ seq: 'desc' }], size: 1, _source: false });
  if (!newest) {
    return fail(
      `The index ${index.name} holds nothing of box ${boxId}: this log was never shipped, or its first line was changed.`,
    );
  }
  const lastShipped = newest.sort[0] as number;

  const shipped = shippedHashes(index, boxId, lastShipped);
  let next = (await shipped.next()).value;
  let lastLocal = 0;
  let matched = 0;
  for await (const { seq, hash } of lines) {
    lastLocal = seq;
    if (next && next.seq < seq) break;
    if (next?.seq === seq) matched++;
    for (; next?.seq === seq; next = (await shipped.next()).value) {
      if (next.hash !== hash) return fail(`Line ${seq} differs from what was shipped: the log was rewritten.`);
    }
  }
  if (next) {
    return fail(`Line ${next.seq} is not in the log, but lines up to ${lastShipped} were shipped: it was shortened.`);
  }

  const former = await otherBoxWithSameTasks(index, boxId);
  if (former) {
    return fail(`This log's tasks were also shipped by box ${former}: it was rewritten from its first line on.`);
  }
  const sentences = [`All ${matched} shipped lines of box ${boxId} match, up to line ${lastShipped}.`];
  if (matched < lastShipped) sentences.push(`Earlier lines that the index lacks: ${lastShipped - matched}.`);
  if (lastLocal > lastShipped) sentences.push(`Later lines, not shipped yet: ${lastLocal - lastShipped}.`);
  return { ok: true, message: sentences.join(' ') };
}

/** In order of seq. A line that was shipped in two versions comes twice. */
async function* shippedHashes(index: Index, box: string, lastSeq: number): AsyncGenerator<LineHash, undefined> {
  const query = { bool: { filter: [{ term: { box } }, { range: { seq: { lte: lastSeq } } }] } };
  let after: unknown[] | undefined;
  do {
    // The sort values are all that is needed, so the cluster reads no document.
    const request = {
      query,
      sort: ['seq', 'hash'],
      search_after: after,
      size: PAGE_DOCUMENTS,
      stored_fields: '_none_',
    };
    const hits = await index.search(request);
    for (const { sort } of hits) yield { seq: sort[0] as number, hash: sort[1] as string };
    after = hits[PAGE_DOCUMENTS - 1]?.sort;
  } while (after);
}

/**
 * A box's id comes from its log's first line, so a log rewritten from the start ships under a new id and clashes with
 * nothing. Task ids are random, so finding the same ones under another box reveals the rewrite.
 */
async function otherBoxWithSameTasks(index: Index, box: string): Promise<string | undefined> {
  const created = { term: { type: 'task.created' } };
  const own = await index.search({
    query: { bool: { filter: [created, { term: { box } }, { exists: { field: 'task' } }] } },
    sort: ['task'],
    size: SAMPLED_TASKS,
    _source: false,
  });
  const sameTasks = { terms: { task: own.map(({ sort }) => sort[0]) } };
  const [other] = await index.search<{ box: string }>({
    query: { bool: { filter: [created, sameTasks], must_not: { term: { box } } } },
    size: 1,
    _source: ['box'],
  });
  return other?._source.box;
}
