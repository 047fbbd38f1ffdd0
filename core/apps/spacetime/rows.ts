// The rows of the tables in deploy/spacetime/src/index.ts. The server refuses a whole call for one value of the wrong
// type, and a log from elsewhere may hold anything, so each value is made to fit its column.
import { cut } from '../one-line.ts';
import type { ReaderBox } from '../types.ts';

const TEXT_CHARS = 2000;

export interface Row {
  table: 'tasks' | 'approvals';
  columns: Record<string, string | number>;
}

const text = (value: unknown): string => (typeof value === 'string' ? cut(value, TEXT_CHARS) : '');
const amount = (value: unknown): number => (Number.isFinite(value) ? (value as number) : 0);

const keyOf = (box: ReaderBox, id: string) => ({ key: text(`${box.id}/${id}`), box: box.id, id: text(id) });

/** These tasks and approvals as they stand now, each read when it is asked for. Unknown ids are passed over. */
export function* rowsOf(box: ReaderBox, taskIds: Iterable<string>, approvalIds: Iterable<string>): Generator<Row> {
  for (const id of taskIds) {
    const task = box.task(id);
    if (!task) continue;
    const columns = {
      ...keyOf(box, id),
      title: text(task.title),
      state: task.state,
      person: text(task.who?.asked),
      step: text(task.step),
      summary: text(task.summary),
      error: text(task.error),
      cost_cents: amount(task.costCents),
      budget_cents: amount(task.budgetCents),
      created_at: text(task.createdAt),
      updated_at: text(task.updatedAt),
    };
    yield { table: 'tasks', columns };
  }
  for (const id of approvalIds) {
    const approval = box.approval(id);
    if (!approval) continue;
    const columns = {
      ...keyOf(box, id),
      task: text(approval.task),
      question: text(approval.question),
      asked_by: text(approval.from),
      cost_cents: amount(approval.costCents),
      state: approval.state,
      answered_by: text(approval.by),
    };
    yield { table: 'approvals', columns };
  }
}
