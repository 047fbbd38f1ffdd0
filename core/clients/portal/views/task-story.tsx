import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { isLive, type Task } from '../../../../shared/events.ts';
import { MISSING_HEADER } from '../../../../shared/history.ts';
import { type Story, type StoryPart, TURNS_PER_PAGE, type Turn } from '../../../../shared/story.ts';
import { formatCents } from '../../../../shared/text.ts';
import { asJson, taskPath, withQuery } from '../data/api.ts';
import { useResource } from '../data/resource.ts';
import { go, route, seqOf, taskLink } from '../data/route.ts';
import { useStore } from '../data/store.ts';
import { counted, formatDuration, formatNumber, formatTime, sum } from '../format.ts';
import { Badge, Empty, Loaded, Notice } from '../parts/basics.tsx';
import { Icon, type IconName } from '../parts/icon.tsx';
import { Prose, Text } from '../parts/text.tsx';
import { JumpBox } from '../parts/timeline-filters.tsx';
import { Items, Source } from './task-story-item.tsx';

/** Past the end of any story, so it names the last page however far the task gets. */
const LAST_TURN = 10 ** 14;

type Page = Story & { missing: string | null };

const read = async (response: Response): Promise<Page> => ({
  ...(await asJson<Story>(response)),
  missing: response.headers.get(MISSING_HEADER),
});

function Chapter(props: { icon: IconName; title: string; aside?: ComponentChildren; children: ComponentChildren }) {
  return (
    <li class="turn">
      <span class="knot">
        <Icon name={props.icon} />
      </span>
      <header>
        <h2>{props.title}</h2>
        {props.aside}
      </header>
      {props.children}
    </li>
  );
}

function Aside({ id, icon, title, part }: { id: string; icon: IconName; title: string; part?: StoryPart }) {
  if (!part?.items.length) return null;
  return (
    <Chapter icon={icon} title={title}>
      <Items id={id} part={part} />
    </Chapter>
  );
}

function TurnView({ id, noun, turn, isTarget }: { id: string; noun: string; turn: Turn; isTarget: boolean }) {
  const { number, start, heard, said, ms, cents, estimated, tokens } = turn;
  const { input = 0, cacheRead = 0, cacheWrite = 0, output = 0 } = tokens ?? {};
  const { result } = start;
  return (
    <li class="turn" data-turn={number} aria-current={isTarget || undefined}>
      <span class="knot" />
      <header>
        <h2>
          <a href={taskLink(id, { turn: number })}>
            {noun} {formatNumber(number)}
          </a>
        </h2>
        <span class="figures">
          <time title={start.at}>{formatTime(start.at)}</time>
          <span>{formatDuration(ms)}</span>
          {cents > 0 && <strong>{`${estimated ? 'about ' : ''}${formatCents(cents)}`}</strong>}
          {tokens && (
            <span>{`${formatNumber(sum([input, cacheRead, cacheWrite]))} in, ${formatNumber(output)} out`}</span>
          )}
          {start.name && <Text>{start.name}</Text>}
        </span>
        {start.type === 'model.call' && !result && <Badge tone="warn">no reply</Badge>}
        <Source id={id} seq={result?.seq ?? start.seq} witness={start.witness} />
      </header>
      {heard && (
        <p class="asked">
          <Prose>{heard}</Prose>
        </p>
      )}
      {result?.ok === false && (
        <Notice tone="bad">
          The call failed: <Text>{result.text}</Text>
        </Notice>
      )}
      {said && (
        <p class="said">
          <Prose>{said}</Prose>
        </p>
      )}
      <Items id={id} part={turn} />
    </li>
  );
}

function Pager({ id, noun, story: { turns, turnCount } }: { id: string; noun: string; story: Story }) {
  const [first = 1, last = 0] = [turns[0]?.number, turns.at(-1)?.number];
  const link = (name: string, turn: number | string, isOn: boolean) =>
    isOn && (
      <a class="button" href={taskLink(id, { turn })}>
        {name}
      </a>
    );
  return (
    <div class="toolbar">
      <strong class="grow">{`${noun}s ${formatNumber(first)}–${formatNumber(last)} of ${formatNumber(turnCount)}`}</strong>
      <JumpBox label={`Go to ${noun.toLowerCase()}`} onJump={(turn) => go(taskLink(id, { turn }))} />
      {link('Earlier', first - TURNS_PER_PAGE, first > 1)}
      {link('Later', last + 1, last < turnCount)}
      {link('Latest', 'last', last < turnCount)}
    </div>
  );
}

function Pages({ task: { id, state }, story, target }: { task: Task; story: Page; target?: number }) {
  const { prompt, turnType, turnCount, opening, turns, ending, missing } = story;
  const noun = turnType === 'model.call' ? 'Turn' : 'Step';
  const ref = useRef<HTMLOListElement>(null);
  useLayoutEffect(() => {
    const shown = ref.current?.querySelector(target === LAST_TURN ? '.turn:last-child' : '[aria-current]');
    shown?.scrollIntoView({ block: 'nearest' });
  }, [useStore(route)]);
  const pager = turnCount > TURNS_PER_PAGE && <Pager id={id} noun={noun} story={story} />;
  const isEmpty = !prompt && turnCount === 0 && !opening?.items.length && !ending?.items.length;
  return (
    <>
      {pager}
      {missing && <Notice tone="warn">Lines {missing} are missing, because their archive was taken away.</Notice>}
      {isEmpty && !missing && (
        <Empty icon="log" title={isLive(state) ? 'Nothing has happened yet' : 'Nothing happened'}>
          Each call to a model, or each step, shows here with all that followed from it.
        </Empty>
      )}
      <ol class="turns" ref={ref} aria-label={counted(turnCount, noun.toLowerCase())}>
        {prompt && opening && (
          <Chapter icon="question" title="Prompt" aside={<Source id={id} seq={prompt.seq} witness="box" />}>
            <p class="asked">
              <Prose>{prompt.text}</Prose>
            </p>
          </Chapter>
        )}
        <Aside id={id} icon="play" title={turnCount > 0 ? 'Start' : 'Work'} part={opening} />
        {turns.map((turn) => (
          <TurnView key={turn.start.seq} id={id} noun={noun} turn={turn} isTarget={turn.number === target} />
        ))}
        <Aside id={id} icon="flag" title="End" part={ending} />
      </ol>
      {pager}
    </>
  );
}

interface Props {
  task: Task;
  turn?: string;
  eventCount: number;
  /**
   * The column beside the story. It makes the core read all the task's lines, so it is shown only once the story has
   * come.
   */
  children: ComponentChildren;
}

export function StoryView({ task, turn, eventCount, children }: Props) {
  const target = turn === 'last' ? LAST_TURN : seqOf(turn);
  // All the turns of one page share an address, so that a link to one of them loads nothing.
  const first = target && target > TURNS_PER_PAGE ? target - ((target - 1) % TURNS_PER_PAGE) : undefined;
  const page = useResource(withQuery(taskPath(task.id, '/story'), { turn: first }), { version: eventCount, read });
  const hasAnswered = useRef(false);
  hasAnswered.current ||= (page.value ?? page.error) !== undefined;
  return (
    <>
      <section class="card story" aria-label="Story">
        <Loaded from={page}>{(story) => <Pages key={first} task={task} story={story} target={target} />}</Loaded>
      </section>
      <div class="side">{hasAnswered.current && children}</div>
    </>
  );
}
