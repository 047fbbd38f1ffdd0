import { type Query, taskPath, withQuery } from './api.ts';
import { Store } from './store.ts';

export interface Route {
  section: string;
  id?: string;
  query: Record<string, string | undefined>;
}

/** The route is in the fragment, so the core serves one file and a link never reaches a server's access log. */
function readRoute(): Route {
  const [, section = '', id, search] = /^#\/([^/?]*)(?:\/([^?]+))?(?:\?(.*))?$/.exec(location.hash) ?? [];
  // Unlike decodeURIComponent, this takes a link that was cut short.
  const decoded = id && (new URLSearchParams(`id=${id}`).get('id') as string);
  return { section, id: decoded, query: Object.fromEntries(new URLSearchParams(search)) };
}

export const route = new Store(readRoute());

export function watchRoute(): void {
  addEventListener('hashchange', () => route.update(readRoute()));
  // A link to the present address fires no hashchange.
  addEventListener('click', ({ target }) => {
    if ((target as Element).closest('a')?.href === location.href) route.update(readRoute());
  });
}

export const tasksLink = (query: Query = {}): string => withQuery('#/tasks', query);
export const taskLink = (id: string, query: Query = {}): string => withQuery(`#/${taskPath(id)}`, query);
export const spendLink = (query: Query = {}): string => withQuery('#/spend', query);
export const logLink = (query: Query = {}): string => withQuery('#/log', query);

export function go(link: string): void {
  if (link === location.hash) route.update(readRoute());
  else location.hash = link;
}

/** The seq that a link points at. `start` is 0, which comes before every event. */
export function seqOf(text: string | undefined): number | undefined {
  if (text === 'start') return 0;
  // The page itself writes 14,308, and other places 14.308, 14 308 or #14308.
  const digits = (text ?? '').replace(/^\s*(seq|#)|[\s,.'’_]/gi, '');
  return /^[1-9]\d{0,13}$/.test(digits) ? Number(digits) : undefined;
}
