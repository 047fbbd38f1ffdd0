import type { CostRow } from '../../../shared/history.ts';
import type { Index } from './cluster.ts';
import { clausesOf, type Filter } from './filter.ts';

export const CLUSTER_COST_GROUPS = ['day', 'model', 'task', 'box'] as const;
const MOST_GROUPS = 200;
const CITED_BOXES = 5;

/** The first and the last event of one box that a sum counts. */
interface Cited {
  box: string;
  firstSeq: number;
  lastSeq: number;
}

export interface Costs {
  totalCents: number;
  /** The days in order, or else the largest groups first. Each cites the boxes that spent most of it. */
  rows: (CostRow & { boxes: Cited[] })[];
  /** How many events may hold a cost that the sums lack. */
  uncounted: number;
}

interface Sum {
  cents: { value: number };
}

interface Group extends Sum {
  key: string;
  key_as_string?: string;
  boxes: { buckets: { key: string; seqs: { min: number; max: number } }[] };
}

interface Answer {
  counted: Sum & { groups: { buckets: Group[] } };
  uncounted: { doc_count: number };
}

const HAS_CENTS = { exists: { field: 'cents' } };
/**
 * Finds events that have a cost in their text and none in `cents`. Earlier releases did not ship that field, and an
 * index that one of them made does not map it.
 */
const LACKS_CENTS = {
  bool: {
    filter: [{ terms: { type: ['cost', 'tool.result'] } }, { match: { text: 'cents' } }],
    must_not: [HAS_CENTS, { match_phrase: { text: 'reported true' } }],
  },
};

/** Rounded so that ten costs of 0.1 make 1. */
const centsIn = ({ cents }: Sum): number => Number(cents.value.toPrecision(15));

function rowOf(group: Group): Costs['rows'][number] {
  const boxes = group.boxes.buckets.map(({ key, seqs }) => ({ box: key, firstSeq: seqs.min, lastSeq: seqs.max }));
  return { key: group.key_as_string ?? group.key, cents: centsIn(group), boxes };
}

/** What the boxes in the index spent. */
export async function sumCosts(index: Index, by: (typeof CLUSTER_COST_GROUPS)[number], filter: Filter): Promise<Costs> {
  const sum = { cents: { sum: { field: 'cents' } } };
  const boxes = {
    terms: { field: 'box', size: CITED_BOXES, order: { cents: 'desc' } },
    aggs: { ...sum, seqs: { stats: { field: 'seq' } } },
  };
  const grouping =
    by === 'day'
      ? { date_histogram: { field: '@timestamp', calendar_interval: 'day', format: 'yyyy-MM-dd', min_doc_count: 1 } }
      : { terms: { field: by, missing: '(none)', size: MOST_GROUPS, order: { cents: 'desc' } } };
  const { counted, uncounted } = await index.aggregate<Answer>(clausesOf(filter), {
    counted: {
      filter: { range: { cents: { gt: 0 } } },
      aggs: { ...sum, groups: { ...grouping, aggs: { ...sum, boxes } } },
    },
    uncounted: { filter: LACKS_CENTS },
  });
  return {
    totalCents: centsIn(counted),
    rows: counted.groups.buckets.map(rowOf),
    uncounted: uncounted.doc_count,
  };
}
