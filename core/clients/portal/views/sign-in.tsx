import { Loading, Problem } from '../parts/basics.tsx';

export function SignIn({ isBusy, problem }: { isBusy?: boolean; problem?: string }) {
  return (
    <main class="sign-in">
      <div class="card">
        <img src="icon.svg" alt="" width="40" height="40" />
        <h1>{isBusy ? 'Signing in…' : 'Sign in to boxlog'}</h1>
        {isBusy ? (
          <Loading />
        ) : (
          <>
            <Problem error={problem} />
            <p class="quiet">Run this on the box, and open the link that it prints.</p>
            <pre class="block">sudo boxlog open</pre>
            <p class="quiet">A link works once, within five minutes.</p>
          </>
        )}
      </div>
    </main>
  );
}
