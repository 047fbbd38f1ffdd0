// What stays of an archive's lines when it is taken away. A line is kept whole unless it is named here, so a new kind of
// event, or a new field, survives with no change. A test holds these rules to the reducer.
import { type EventOf, isLive, TASK_STATES } from '../../shared/events.ts';
import type { OutlineRules } from '../log/archive/outline.ts';
import type { Line } from '../log/line.ts';

/** These are left out, since the state needs nothing from them once their task has ended. */
const PASSING = ['exec', 'net.allowed', 'net.traffic', 'net.blocked'];
/** These are kept without their `input` and `output`, which are most of their bytes. */
const CALLS = ['tool.call', 'tool.result', 'model.call', 'model.result'];

function outlineOf(line: Line): Buffer | undefined {
  const { type, bytes } = line;
  if (PASSING.includes(type)) return undefined;
  if (type === 'task.step') {
    const { data } = line.event as EventOf<'task.step'>;
    return (data as { summary?: unknown } | undefined)?.summary === true ? bytes : undefined;
  }
  if (!CALLS.includes(type)) return bytes;
  const { input, output, prev, ...rest } = line.event as EventOf<'tool.call'> & { output?: unknown };
  return rest.reported ? undefined : Buffer.from(JSON.stringify(rest));
}

function endsTask(line: Line): boolean {
  if (line.type !== 'task.state') return false;
  const { state } = line.event as EventOf<'task.state'>;
  return TASK_STATES.includes(state) && !isLive(state);
}

export const outlineRules: OutlineRules = { outlineOf, endsTask };
