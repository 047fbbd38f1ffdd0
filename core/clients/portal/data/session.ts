import { Store } from './store.ts';

// The token is kept in localStorage, which is separate for each port. A cookie would also be sent to a task's server on
// another port of this host.
const TOKEN = 'boxlog.token';
const LINK = '#code=';

interface Session {
  token: string | null;
  signingIn: boolean;
  /** Why there is no token, if something went wrong. */
  problem?: string;
}

export const session = new Store<Session>({ token: localStorage.getItem(TOKEN), signingIn: false });

export function signOut(problem?: string): void {
  localStorage.removeItem(TOKEN);
  session.update({ token: null, problem });
}

/** Trades the code in the address, if there is one, for the token. A used link leaves an earlier sign-in alone. */
async function followLink(): Promise<void> {
  if (!location.hash.startsWith(LINK)) return;
  const code = location.hash.slice(LINK.length);
  history.replaceState(null, '', '#/');
  session.update({ signingIn: true });
  try {
    const response = await fetch('api/sign-in', { method: 'POST', body: JSON.stringify({ code }) });
    const { token, error } = await response.json();
    if (response.ok) localStorage.setItem(TOKEN, token);
    session.update({ token: localStorage.getItem(TOKEN), signingIn: false, problem: error });
  } catch {
    session.update({ signingIn: false, problem: 'The core did not answer. Check that it runs.' });
  }
}

export function watchForLinks(): void {
  addEventListener('hashchange', followLink);
  // Signing in or out in one tab does so in all of them.
  addEventListener('storage', () => session.update({ token: localStorage.getItem(TOKEN) }));
  void followLink();
}
