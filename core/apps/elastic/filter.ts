/** Which events are meant. Times are in milliseconds: from `since` on, and before `until`. */
export interface Filter {
  box?: string;
  task?: string;
  type?: string;
  since?: number;
  until?: number;
}

/** The clauses of a `bool` query's `filter`. */
export function clausesOf({ box, task, type, since, until }: Filter): object[] {
  const terms = Object.entries({ box, task, type })
    .filter(([, value]) => value !== undefined)
    .map(([field, value]) => ({ term: { [field]: value } }));
  if ((since ?? until) === undefined) return terms;
  return [...terms, { range: { '@timestamp': { gte: since, lt: until, format: 'epoch_millis' } } }];
}
