// The SpacetimeDB module that boxlog's `spacetime` app writes to. See docs/spacetime.md.
// Names are in snake case, which the server would otherwise convert them to.
import { SenderError, schema, t, table } from 'spacetimedb/server';

const task = table(
  { name: 'task' },
  {
    key: t.string().primaryKey(),
    box: t.string(),
    id: t.string(),
    title: t.string(),
    state: t.string(),
    person: t.string(),
    step: t.string(),
    summary: t.string(),
    error: t.string(),
    cost_cents: t.f64(),
    budget_cents: t.f64(),
    created_at: t.string(),
    updated_at: t.string(),
  },
);

const approval = table(
  { name: 'approval' },
  {
    key: t.string().primaryKey(),
    box: t.string(),
    id: t.string(),
    task: t.string(),
    question: t.string(),
    asked_by: t.string(),
    cost_cents: t.f64(),
    state: t.string(),
    answered_by: t.string(),
  },
);

/** For each box, the last event of its log that the rows take account of. */
const progress = table({ name: 'progress' }, { box: t.string().primaryKey(), host: t.string(), seq: t.i64() });

/** Who may read the views, by identity in hex. A `writer` may also write rows, and the `owner` may also grant roles. */
const member = table({ name: 'member' }, { identity: t.string().primaryKey(), role: t.string() });

const database = schema({ task, approval, progress, member });
export default database;

export const init = database.init(({ db, sender }) => {
  db.member.insert({ identity: sender.toHexString(), role: 'owner' });
});

export const grant = database.reducer({ identity: t.string(), role: t.string() }, ({ db, sender }, given) => {
  const identity = given.identity.toLowerCase().replace(/^0x/, '');
  const { role } = given;
  if (db.member.identity.find(sender.toHexString())?.role !== 'owner') {
    throw new SenderError('Only the owner grants roles.');
  }
  if (!/^[0-9a-f]{64}$/.test(identity)) throw new SenderError('An identity is 64 hex digits.');
  if (!['reader', 'writer', 'none'].includes(role)) throw new SenderError('The role must be reader, writer or none.');
  if (identity === sender.toHexString()) throw new SenderError("The owner's role cannot be changed.");
  db.member.identity.delete(identity);
  if (role !== 'none') db.member.insert({ identity, role });
});

/**
 * Stores rows, and records that the box is mirrored up to `seq`. The rows build on the events up to `after`, so it fails
 * if the database no longer has those. With -1 as `after`, they build on nothing.
 */
export const mirror = database.reducer(
  {
    box: t.string(),
    host: t.string(),
    after: t.i64(),
    seq: t.i64(),
    tasks: t.array(task.rowType),
    approvals: t.array(approval.rowType),
  },
  ({ db, sender }, { box, host, after, seq, tasks, approvals }) => {
    const role = db.member.identity.find(sender.toHexString())?.role;
    if (role !== 'writer' && role !== 'owner') {
      throw new SenderError(`The identity ${sender.toHexString()} is not a writer. The owner can grant that role.`);
    }
    const known = db.progress.box.find(box);
    if ((known?.seq ?? -1n) < after) throw new SenderError('needs_refill');
    for (const row of tasks) {
      if (db.task.key.find(row.key)) db.task.key.update(row);
      else db.task.insert(row);
    }
    for (const row of approvals) {
      if (db.approval.key.find(row.key)) db.approval.key.update(row);
      else db.approval.insert(row);
    }
    if (!known) db.progress.insert({ box, host, seq });
    else if (seq !== after) db.progress.box.update({ box, host, seq });
  },
);

// The tables are private, since anyone who can reach the server could read a public one. A view must always give a
// query, so one who is no member gets the rows with an empty key, of which there are none.
export const tasks = database.view({ name: 'tasks', public: true }, t.array(task.rowType), ({ db, sender, from }) =>
  db.member.identity.find(sender.toHexString()) ? from.task : from.task.where(({ key }) => key.eq('')),
);

export const approvals = database.view(
  { name: 'approvals', public: true },
  t.array(approval.rowType),
  ({ db, sender, from }) =>
    db.member.identity.find(sender.toHexString()) ? from.approval : from.approval.where(({ key }) => key.eq('')),
);
