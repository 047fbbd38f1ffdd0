import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Task } from '../../../../shared/events.ts';
import { plainText } from '../../../../shared/terminal/plain-text.ts';
import { taskPath } from '../data/api.ts';
import { pulse } from '../data/pulse.ts';
import { useResource } from '../data/resource.ts';
import { useStore } from '../data/store.ts';
import { Empty, Loaded, Notice } from '../parts/basics.tsx';
import { When } from '../parts/event-row.tsx';
import { Icon } from '../parts/icon.tsx';
import { Lines } from '../parts/text.tsx';
import { useRestart } from './task-usage.tsx';

const AT_END_PX = 8;

/**
 * Opens at the end and follows it. While the reader is further up the text is held still, because the core keeps only
 * the end of the output and drops lines from its start.
 */
function Printed({ output }: { output: string }) {
  const ref = useRef<HTMLPreElement>(null);
  const [held, setHeld] = useState<string>();
  const isFollowing = held === undefined;
  const text = useMemo(() => plainText(held ?? output), [held ?? output]);
  useLayoutEffect(() => {
    if (isFollowing) ref.current?.scrollTo(0, ref.current.scrollHeight);
  }, [text, isFollowing]);
  const onScroll = ({ currentTarget: { scrollHeight, scrollTop, clientHeight } }: { currentTarget: HTMLElement }) =>
    setHeld(scrollHeight - scrollTop - clientHeight <= AT_END_PX ? undefined : (held ?? output));
  return (
    <>
      <div class="toolbar">
        <span class="quiet grow">The end of what it printed. This is kept outside the log.</span>
        <button
          type="button"
          class="button follow"
          aria-pressed={isFollowing}
          onClick={() => setHeld(isFollowing ? output : undefined)}
        >
          <Icon name="down" /> Follow
        </button>
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <pre class="block" tabIndex={0} ref={ref} onScroll={onScroll}>
        <Lines>{text}</Lines>
      </pre>
    </>
  );
}

function NoOutput({ task, isUnsaved }: { task: Task; isUnsaved?: boolean }) {
  if (task.worker === 'external') {
    return (
      <Empty icon="file" title="Not recorded">
        The box did not start this task's worker, so it does not see what that prints.
      </Empty>
    );
  }
  return isUnsaved ? (
    <Empty icon="file" title="No output was saved">
      The worker never started, or the core was killed or had no room before it could save what was printed.
    </Empty>
  ) : (
    <Empty icon="file" title="No output from its latest run">
      The end of what the worker prints shows here. It starts anew when the core does.
    </Empty>
  );
}

export function Output({ task, endedAt }: { task: Task; endedAt?: string }) {
  // Printing logs nothing, so only the clock can tell that a live task's output may have changed.
  const { heardAt } = useStore(pulse);
  const printed = useResource<{ output: string; unsaved?: true }>(taskPath(task.id, '/output'), {
    version: task.usage ? heardAt : task.state,
  });
  const restartedAt = useRestart(task, endedAt);
  return (
    <div class="card output">
      {restartedAt && task.worker !== 'external' && (
        <Notice tone="warn">
          The core started again at <When at={restartedAt} />. What was printed before that may be lost.
        </Notice>
      )}
      <Loaded from={printed}>
        {({ output, unsaved }) => (output ? <Printed output={output} /> : <NoOutput task={task} isUnsaved={unsaved} />)}
      </Loaded>
    </div>
  );
}
