// All that the core knows, as one function of the log's lines: the same at boot and live.

import { DNS_LOOKUPS } from '../../shared/events/observed.ts';
import { type Approval, type EventOf, isLive, TASK_STATES } from '../../shared/events.ts';
import type { Line } from '../log/line.ts';
import type { Reducer } from '../log/replay.ts';
import { parseMembers, pickMembers } from '../system/json/skim.ts';
import { addToDay, dayOfStamp, raiseLimit } from './daily.ts';
import { addCents } from './ledger.ts';
import { applyModelEvent, newMeteredRecord } from './model-calls.ts';
import { outlineRules } from './outline-rules.ts';
import { applyPeopleNote, noPeople } from './people.ts';
import { type ApprovalRecord, eventSlot, type LiveRecord, type State, type TaskRecord } from './records.ts';
import { type SavedShelves, shelves } from './shelves.ts';
import { addCharge, addTokens, type Charge, isAmount, nameOf } from './spending.ts';

const newLiveRecord = (): LiveRecord => ({
  keys: new Map(),
  calls: new Map(),
  pendingApprovals: new Set(),
  metered: newMeteredRecord(),
});

function create(state: State, line: Line, id: string): void {
  const { spec, who, launcher } = line.event as EventOf<'task.created'>;
  state.tasks.add(id, {
    id,
    state: 'queued',
    createdAt: line.at,
    updatedAt: line.at,
    costCents: 0,
    models: [],
    logBytes: line.bytes.length + 1,
    createdLine: line.number,
    lastLine: line.number,
    layersLine: 0,
    stepLine: 0,
    summaryLine: 0,
    endLine: 0,
    hasFailed: false,
    person: typeof who?.asked === 'string' ? who.asked : undefined,
    launcher,
    workspace: typeof spec?.workspace === 'string' ? spec.workspace : undefined,
    hasFolder: typeof spec?.folder === 'string',
    keep: undefined,
    keepEvents: 0,
    live: newLiveRecord(),
  });
}

const LAST_ENDED_TASKS = 64;

function move(state: State, task: TaskRecord, line: Line, event: EventOf<'task.state'>): void {
  if (task.state === 'undone' || !TASK_STATES.includes(event.state)) return;
  if (task.workspace !== undefined && (task.state === 'done' || event.state === 'done')) {
    const layers = state.layers.get(task.workspace) ?? [];
    if (task.state === 'done') layers.splice(layers.lastIndexOf(task.id), 1);
    if (event.state === 'done') layers.push(task.id);
    state.layers.set(task.workspace, layers);
  }
  if (task.live && !isLive(event.state) && state.lastEnded.push(task.id) > LAST_ENDED_TASKS) state.lastEnded.shift();
  if (event.state !== 'undone') task.hasFailed = event.state === 'failed';
  task.state = event.state;
  task.live = isLive(event.state) ? (task.live ?? newLiveRecord()) : undefined;
  if (task.live && event.state !== 'queued') task.live.startedAt ??= line.at;
  if (task.layersLine === 0 && Array.isArray(event.layers) && event.layers.length > 0) task.layersLine = line.number;
  if (event.state === 'done' || event.state === 'failed') task.endLine = line.number;
  if (typeof event.summary === 'string') task.summaryLine = line.number;
}

function spend(state: State, task: TaskRecord, line: Line, charge: Charge, upstream?: string): void {
  const { cents, tool } = charge;
  const day = dayOfStamp(line.at);
  task.costCents = addCents(task.costCents, cents);
  addCharge(state, task, line, charge);
  if (tool || upstream) addToDay(state.daily, day, tool ? `tool ${tool}` : `upstream ${upstream}`, cents);
  if (task.person !== undefined) addToDay(state.daily, day, `person ${task.person}`, cents);
}

function remember(task: TaskRecord, line: Line, key: unknown): void {
  if (typeof key === 'string') task.live?.keys.set(eventSlot(line.type, key), line.number);
}

/** How both `"key":` and `"summary":` end. Most steps have neither, and then need no parsing. */
const KEY_OR_SUMMARY = Buffer.from('y":');
const SUMMARY = Buffer.from('"summary"');

function step(task: TaskRecord, line: Line): void {
  task.stepLine = line.number;
  if (!line.outline.includes(KEY_OR_SUMMARY)) return;
  const { key, data } = pickMembers(line.outline, ['key', 'data']);
  if (key) remember(task, line, JSON.parse(key.toString()));
  if (data?.includes(SUMMARY) && String(pickMembers(data, ['summary']).summary) === 'true')
    task.summaryLine = line.number;
}

function tool(state: State, task: TaskRecord, line: Line): void {
  const event = parseMembers<EventOf<'tool.call'>>(line.outline, ['key', 'tool', 'reported', 'cents', 'digest']);
  const { key, cents } = event;
  if (line.type === 'tool.result' && !event.reported && isAmount(cents)) {
    const call = state.openCalls.get(`${task.id}.${key}`);
    spend(state, task, line, { kind: 'tool', cents, tool: nameOf(call?.tool), callLine: call?.line });
  }
  if (typeof key !== 'string') return;
  if (event.reported) {
    remember(task, line, key);
  } else if (line.type === 'tool.call') {
    state.openCalls.set(`${task.id}.${key}`, { line: line.number, tool: String(event.tool) });
    task.live?.calls.set(key, { digest: event.digest, inputLine: line.number, resultLine: 0 });
  } else {
    state.openCalls.delete(`${task.id}.${key}`);
    const { digest, inputLine = 0 } = task.live?.calls.get(key) ?? {};
    task.live?.calls.set(key, { digest: event.digest ?? digest, inputLine, resultLine: line.number });
  }
}

function ask(state: State, task: TaskRecord, line: Line, approval: Approval | undefined): void {
  if (typeof approval?.id !== 'string' || state.approvals.has(approval.id)) return;
  const asked: ApprovalRecord = { task: task.id, line: line.number, state: 'pending' };
  if (approval.raises) asked.raises = { ...approval.raises, cents: approval.costCents };
  state.approvals.add(approval.id, asked);
  task.live?.pendingApprovals.add(approval.id);
  const { call } = approval;
  if (!call || !task.live) return;
  const record = task.live.calls.get(call.key) ?? { digest: call.digest, inputLine: line.number, resultLine: 0 };
  if (approval.from === 'box') record.approval = approval.id;
  task.live.calls.set(call.key, record);
}

function answer(state: State, line: Line): void {
  const { id, approved, by } = line.event as EventOf<'approval.answered'>;
  const approval = typeof id === 'string' ? state.approvals.edit(id) : undefined;
  if (approval?.state !== 'pending') return;
  approval.state = approved === true ? 'approved' : 'denied';
  approval.by = by;
  const { raises } = approval;
  if (raises && approved === true) raiseLimit(state.daily, raises, dayOfStamp(line.at));
  state.tasks.peek(approval.task)?.live?.pendingApprovals.delete(id);
}

function note(state: State, task: TaskRecord | undefined, { track, data }: EventOf<'note'>): void {
  const { paused, enabled, disabled, totalBytes, acceptedDamage } = (data ?? {}) as Record<string, unknown>;
  if (track === 'kill-switch' && typeof paused === 'boolean') state.paused = paused;
  if (track === 'apps' && typeof enabled === 'string') state.enabledApps.add(enabled);
  if (track === 'apps' && typeof disabled === 'string') state.enabledApps.delete(disabled);
  if (track === 'security' && acceptedDamage) {
    const { line } = acceptedDamage as { line: number };
    for (const { live } of state.tasks.values('live')) if (live) live.damagedLine = line;
  }
  if (track === 'settings') applyPeopleNote(state.people, data ?? {});
  if (track === 'settings' && typeof totalBytes === 'number' && task?.live) task.live.totalBytes = totalBytes;
}

function cost(state: State, task: TaskRecord, line: Line): void {
  const members = ['cents', 'key', 'reported', 'metered', 'tool', 'upstream', 'model', 'tokens'] as const;
  const event = parseMembers<EventOf<'cost'>>(line.outline, members);
  const { cents, key, reported, metered, tool } = event;
  if (!reported) addTokens(state.spent, task.launcher, event.tokens);
  if (!reported && isAmount(cents)) {
    const kind = metered ? 'metered' : tool ? 'tool' : 'worker';
    spend(state, task, line, { kind, cents, model: nameOf(event.model), tool: nameOf(tool) }, event.upstream);
  }
  if (metered) model(state, task, line);
  else remember(task, line, key);
}

function model(state: State, task: TaskRecord, line: Line): void {
  applyModelEvent(state.openModelCalls, task.live?.metered, line);
}

function keep(task: TaskRecord, line: Line): void {
  task.keep = parseMembers<EventOf<'keep'>>(line.outline, ['result']).result;
  task.keepEvents++;
}

function blocked({ live }: TaskRecord, { host }: EventOf<'net.blocked'>): void {
  if (live && host === DNS_LOOKUPS) live.askedResolver = true;
}

/** Takes any line: one from elsewhere may lack fields, or be about a task that the log never created. */
function apply(state: State, line: Line): void {
  const { type } = line;
  const task = line.task === undefined ? undefined : state.tasks.edit(line.task);
  if (task) {
    task.updatedAt = line.at;
    task.lastLine = line.number;
    task.logBytes += line.bytes.length + 1;
  }
  if (type === 'note') note(state, task, line.event as EventOf<'note'>);
  else if (type === 'approval.answered') answer(state, line);
  else if (!task) {
    if (type === 'task.created' && line.task !== undefined) create(state, line, line.task);
  } else if (type === 'task.step') step(task, line);
  else if (type === 'task.state') move(state, task, line, line.event as EventOf<'task.state'>);
  else if (type === 'tool.call' || type === 'tool.result') tool(state, task, line);
  else if (type === 'model.call' || type === 'model.result') model(state, task, line);
  else if (type === 'cost') cost(state, task, line);
  else if (type === 'approval.asked') ask(state, task, line, (line.event as EventOf<'approval.asked'>).approval);
  else if (type === 'keep') keep(task, line);
  else if (type === 'net.blocked') blocked(task, line.event as EventOf<'net.blocked'>);
}

export const stateReducer: Reducer<State> = {
  format: 'state 9',
  empty: () => ({
    ...shelves(),
    lastEnded: [],
    spent: new Map(),
    openCalls: new Map(),
    openModelCalls: new Map(),
    layers: new Map(),
    paused: false,
    people: noPeople(),
    daily: new Map(),
    enabledApps: new Set(),
  }),
  apply,
  ...outlineRules,
  isUnfinished: ({ tasks }, id) => tasks.peek(id)?.live !== undefined,
  tidy({ tasks, approvals, spending }) {
    for (const shelf of [tasks, approvals, spending]) shelf.tidy();
  },
  save({ tasks, approvals, spending, ...rest }) {
    return { ...rest, tasks: tasks.save(), approvals: approvals.save(), spending: spending.save() };
  },
  load: (saved) => ({ ...(saved as State), ...shelves(saved as SavedShelves) }),
};
