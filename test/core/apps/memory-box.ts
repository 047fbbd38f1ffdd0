import { createHash } from 'node:crypto';

export const sha256 = (text) => createHash('sha256').update(text).digest('hex');

/** A `ReaderBox` over a log in memory, so that a test decides what a reader gets and when it is called again. */
export class MemoryBox {
  lines = [];
  tasks = new Map();
  changes = [];
  stop = new AbortController();
  signal = this.stop.signal;
  position = 0;

  constructor(app, vault) {
    this.app = app;
    this.vault = { ...vault };
  }

  get id() {
    return sha256(this.lines[0]).slice(0, 16);
  }

  /** `raw` is JSON for more fields, written as it stands. */
  append(type, fields = {}, raw = '') {
    const { task, at = new Date().toISOString(), ...own } = fields;
    const start = JSON.stringify({ seq: this.lines.length + 1, at, type, task, ...own }).slice(0, -1);
    const prev = this.lines.length > 0 ? sha256(this.lines.at(-1)) : '0'.repeat(64);
    this.lines.push(`${start}${raw},"prev":"${prev}"}`);
    if (type === 'task.created') this.tasks.set(task, { ...own.spec, id: task, state: 'queued', updatedAt: at });
    if (type === 'task.state') Object.assign(this.tasks.get(task), own, { updatedAt: at });
  }

  createTask(spec = {}, at = undefined) {
    const task = `t${sha256(`${Math.random()}`).slice(0, 10)}`;
    this.append('task.created', { task, at, spec: { title: 'Tidy up', budgetCents: 100, costCents: 0, ...spec } });
    return task;
  }

  /** Feeds the reader until it has caught up, with its own notes too. A rejection leaves the position as it was. */
  async feed(reader = this.app.logReaders[0]) {
    for (let calls = 0; this.position < this.lines.length; calls++) {
      if (calls > 100) throw new Error('The reader keeps feeding itself.');
      const batch = this.lines.slice(this.position, this.position + 5000).map((line) => JSON.parse(line));
      await reader.readBatch(batch, this);
      this.position += batch.length;
    }
  }

  async *hashes() {
    for (const [at, line] of this.lines.entries()) yield { seq: at + 1, hash: sha256(line) };
  }

  line = (event) => this.lines[event.seq - 1];
  task = (id) => this.tasks.get(id);
  diff = async () => this.changes;
  note = async (data, task) => this.append('note', { task, track: this.app.name, data });
  notes = async (task) =>
    this.lines
      .filter((line) => line.includes(`"track":"${this.app.name}"`))
      .map((line) => JSON.parse(line))
      .filter((event) => task === undefined || event.task === task)
      .map(({ data }) => data);
  secret = (name) => {
    if (!this.app.secrets.includes(name)) throw new Error(`The app did not declare ${name}.`);
    return this.vault[name];
  };
  setting = (name) => {
    if (!this.app.settings.includes(name)) throw new Error(`The app did not declare ${name}.`);
    return this.vault[name];
  };
}

/** The message with which a promise rejects. */
export function failureOf(promise) {
  return promise.then(
    () => Promise.reject(new Error('Expected a rejection.')),
    (error) => error.message,
  );
}
