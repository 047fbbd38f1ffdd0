import type { Setting } from '../http.ts';
import { Index } from './cluster.ts';
import type { Document } from './document.ts';
import { clausesOf, type Filter } from './filter.ts';

const EXCERPT_CHARS = 160;
/** The cluster puts this before each match. It is a Unicode noncharacter, which ordinary text does not contain. */
const MARK = '\uFDD0';

export interface Query extends Filter {
  /** Each is a word or a phrase, and all must match. None is read as query syntax. */
  words: string[];
  limit: number;
}

export interface Match extends Pick<Document, 'box' | 'host' | 'seq' | 'type' | 'task'> {
  at?: string;
  excerpt: string;
}

/** The newest matching events of all boxes in the index, newest first. */
export async function search({ words, limit, ...filter }: Query, setting: Setting): Promise<Match[]> {
  const index = new Index(setting);
  const must = words.map((query) => ({
    bool: { should: [{ match_phrase: { text: query } }, { term: { task: query } }, { term: { type: query } }] },
  }));
  const hits = await index.search<Document>({
    query: { bool: { must, filter: clausesOf(filter) } },
    sort: [{ '@timestamp': 'desc' }, { seq: 'desc' }],
    size: limit,
    _source: ['box', 'host', 'seq', '@timestamp', 'type', 'task'],
    highlight: {
      pre_tags: [MARK],
      post_tags: [''],
      // Whole sentences. Given a size, Elasticsearch 8.10 and later fails the search if a phrase spans two values.
      fields: { text: { number_of_fragments: 1, fragment_size: 0, no_match_size: EXCERPT_CHARS } },
    },
  });
  return hits.map(({ _source: { '@timestamp': at, ...envelope }, highlight }) => ({
    at,
    ...envelope,
    excerpt: excerptOf(highlight?.text[0] ?? ''),
  }));
}

/** Cuts the cluster's fragment down to the part around the match, since one sentence can be thousands of characters. */
function excerptOf(fragment: string): string {
  const text = fragment.replaceAll(MARK, '');
  const start = Math.max(0, Math.min(fragment.indexOf(MARK) - EXCERPT_CHARS / 4, text.length - EXCERPT_CHARS));
  return text.slice(start, start + EXCERPT_CHARS).toWellFormed();
}
