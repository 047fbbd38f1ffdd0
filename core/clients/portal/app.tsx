import { useErrorBoundary, useLayoutEffect, useRef } from 'preact/hooks';
import type { Approval } from '../../../shared/events.ts';
import { visible } from '../../../shared/text.ts';
import { asExactJson, canBeExact } from './data/exact.ts';
import { useResource } from './data/resource.ts';
import { type Route, route } from './data/route.ts';
import { session } from './data/session.ts';
import { useStore } from './data/store.ts';
import { Toast } from './parts/action.tsx';
import { Empty, PageHead, Problem, pageTitle } from './parts/basics.tsx';
import { Banners } from './views/banners.tsx';
import { LogView } from './views/log.tsx';
import { Overview } from './views/overview.tsx';
import { Sidebar } from './views/sidebar.tsx';
import { SignIn } from './views/sign-in.tsx';
import { SpendView } from './views/spend.tsx';
import { TaskView } from './views/task.tsx';
import { TasksView } from './views/tasks.tsx';

const TITLE_CHARS = 80;

function View({ section, id, query, pending }: Route & { pending: Approval[] }) {
  // A log from elsewhere may hold anything. The other pages, and the kill switch, must outlive this one.
  const [error] = useErrorBoundary();
  if (error)
    return <Problem error={`This page could not be shown: ${error}.`}>The boxlog command reads the same data.</Problem>;
  if (section === '') return <Overview pending={pending} />;
  if (section === 'log') return <LogView query={query} />;
  if (section === 'spend') return <SpendView query={query} />;
  if (section === 'tasks')
    return id ? <TaskView id={id} query={query} pending={pending} /> : <TasksView query={query} />;
  return (
    <>
      <PageHead title="Not found" />
      <Empty icon="question" title="There is no such page">
        Check the link, or go to <a href="#/">the overview</a>.
      </Empty>
    </>
  );
}

function Portal() {
  const current = useStore(route);
  const page = `${current.section}/${current.id}`;
  const approvals = useResource<Approval[]>('approvals?state=pending', { read: asExactJson });
  const pending = approvals.value ?? [];

  const { text } = useStore(pageTitle);
  useLayoutEffect(() => {
    document.title = `${pending.length > 0 ? `(${pending.length}) ` : ''}${visible(text.slice(0, TITLE_CHARS))} · boxlog`;
    return () => {
      document.title = 'boxlog';
    };
  }, [text, pending.length]);

  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [page, current.query.before, current.query.skip]);

  return (
    <div class="portal">
      <button type="button" class="button skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <Sidebar section={current.section} waiting={pending.length} />
      <main ref={main} tabIndex={-1}>
        <Banners approvalsError={approvals.error} />
        <View key={page} {...current} pending={pending} />
        <Toast />
      </main>
    </div>
  );
}

export function App() {
  const { token, signingIn, problem } = useStore(session);
  if (!canBeExact)
    return <SignIn problem="This browser is too old to show an approval's numbers exactly. Update it." />;
  return token === null ? <SignIn isBusy={signingIn} problem={problem} /> : <Portal key={token} />;
}
