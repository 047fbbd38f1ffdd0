import { pace } from '../pace.ts';
import type { LogEvent, ReaderBox } from '../types.ts';
import { create, type Outcome, type Write } from './bulk.ts';
import { answerOf, clusterError, type Failure, Index, SECRETS } from './cluster.ts';
import { type Document, documentOf } from './document.ts';

/** How many refused events one note names. */
const NOTED_EVENTS = 100;

/** Resolves once the index holds a document with the hash of each event's line. Sending a batch again adds nothing. */
export async function ship(events: LogEvent[], box: ReaderBox): Promise<void> {
  const index = new Index((name) => (SECRETS.includes(name) ? box.secret(name) : box.setting(name)), box.signal);
  // If the cluster refuses one of this app's own notes, that is not noted: the new note could be refused too, for ever.
  const ownNotes = new Set(events.filter((e) => e.type === 'note' && e.track === 'elastic').map(({ seq }) => seq));

  async function store(writes: Write[]): Promise<Write[]> {
    const { taken, refused } = await create(index, writes, box.signal);
    if (refused.length === 0) return taken;
    const bare = await create(index, refused.map(withoutPayload), box.signal);
    // A document that is refused even without its text shows a fault in the index. Going on would drop every event.
    if (bare.refused[0]) throw clusterError(bare.refused[0].status, bare.refused[0].error);
    const known = new Set(bare.taken.map(({ id }) => id));
    await noteRefused(
      box,
      refused.filter(({ write }) => !known.has(write.id) && !ownNotes.has(write.document.seq)),
    );
    return [...taken, ...bare.taken];
  }

  await index.ensure();
  const taken = await store(await writesOf(events, box));
  const rivals = await differing(index, taken);
  if (!rivals[0]) return;
  await noteDiffering(box, rivals[0].document.seq);
  // The version that was shipped first stays, as evidence. This one is stored under another id, so that a box restored
  // from a backup still ships its new events.
  await store(rivals.map(({ id, document }) => ({ id: `${id}-${document.hash.slice(0, 16)}`, document })));
}

async function writesOf(events: LogEvent[], box: ReaderBox): Promise<Write[]> {
  const worked = pace();
  const writes: Write[] = [];
  for (const event of events) {
    const line = box.line(event);
    writes.push({ id: `${box.id}-${event.seq}`, document: documentOf(box.id, event, line) });
    await worked(line.length);
  }
  return writes;
}

function withoutPayload({ write: { id, document } }: Outcome): Write {
  return { id, document: { ...document, text: undefined, line: undefined } };
}

/**
 * The writes whose id belongs to a document with another hash. If the times agree, it is the same event in a rewritten
 * log, so its cost is set to 0 and not counted twice. Otherwise it is a new event of a box restored from a backup.
 */
async function differing(index: Index, taken: Write[]): Promise<Write[]> {
  if (taken.length === 0) return [];
  const reply = await index.send('POST', '/_mget?_source_includes=hash,@timestamp', { ids: taken.map(({ id }) => id) });
  const { docs } = answerOf<{ docs: { _source?: Pick<Document, 'hash' | '@timestamp'>; error?: Failure }[] }>(reply);
  return taken.flatMap(({ id, document }, at) => {
    const shipped = docs[at]?._source;
    if (!shipped) throw clusterError(503, docs[at]?.error?.type);
    if (shipped.hash === document.hash) return [];
    const isCounted = document.cents !== undefined && shipped['@timestamp'] === document['@timestamp'];
    return { id, document: isCounted ? { ...document, cents: 0 } : document };
  });
}

async function noteRefused(box: ReaderBox, refused: Outcome[]): Promise<void> {
  if (refused.length === 0) return;
  await box.note({
    problem: 'The search cluster refused these events, so only their hashes were shipped.',
    count: refused.length,
    refused: refused.slice(0, NOTED_EVENTS).map(({ write, error }) => ({ seq: write.document.seq, error })),
  });
}

/** Every line after a changed one differs too, so only the first is noted. */
async function noteDiffering(box: ReaderBox, seq: number): Promise<void> {
  const notes = (await box.notes()) as ({ differsFrom?: number } | null)[];
  if (notes.some((note) => note?.differsFrom !== undefined && note.differsFrom <= seq)) return;
  await box.note({
    problem: 'This log differs from what was shipped before: it was rewritten, or restored from a backup.',
    differsFrom: seq,
  });
}
