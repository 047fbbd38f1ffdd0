import type { TaskSecrets } from '../vault/task-secrets.ts';
import type { Vault } from '../vault/vault.ts';
import { BrokerProcess } from './process.ts';

const SPARES = 2;
/** While a spare is left, the next waits this long, so that the task which is starting has the processors to itself. */
const REFILL_AFTER_MS = 250;

/** Every broker process of this core. It keeps spares started, and keeps all of them told of the secrets. */
export class BrokerPool {
  private readonly all = new Set<BrokerProcess>();
  private readonly vault: Vault;
  private readonly secrets: TaskSecrets;
  private sentVersion: number;
  private refill: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(vault: Vault, secrets: TaskSecrets) {
    this.secrets = secrets;
    this.vault = vault;
    this.sentVersion = vault.version;
    vault.listeners.add(() => {
      if (vault.version === this.sentVersion) return;
      this.sentVersion = vault.version;
      for (const broker of this.all) this.sendSecrets(broker);
    });
  }

  /** Starts spares until there are enough. */
  fill(): void {
    try {
      while (!this.closed && this.spares().length < SPARES) this.start();
    } catch {
      // Spares only save time. The next task to need a broker gets the error.
    }
  }

  /** Gives a broker that knows this task's secrets. */
  take(task: string): BrokerProcess {
    const broker = this.spares()[0] ?? this.start();
    broker.task = task;
    this.sendSecrets(broker);
    clearTimeout(this.refill);
    this.refill = setTimeout(() => this.fill(), this.spares().length > 0 ? REFILL_AFTER_MS : 0).unref();
    return broker;
  }

  /** Resolves once the task's broker hides what the task's secrets are now. */
  async renewSecrets(task: string): Promise<void> {
    const brokers = [...this.all].filter((broker) => broker.task === task);
    for (const broker of brokers) this.sendSecrets(broker);
    await Promise.all(brokers.map((broker) => broker.ping()));
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const spare of this.spares()) spare.child.kill('SIGKILL');
    await Promise.all([...this.all].map((broker) => broker.stop()));
  }

  private spares(): BrokerProcess[] {
    return [...this.all].filter((broker) => broker.task === undefined);
  }

  private start(): BrokerProcess {
    const broker = new BrokerProcess();
    this.all.add(broker);
    broker.gone.then(() => this.all.delete(broker));
    this.sendSecrets(broker);
    return broker;
  }

  private sendSecrets(broker: BrokerProcess): void {
    broker.link.send({
      op: 'secrets',
      version: this.vault.version,
      secrets: this.secrets.scrubber(broker.task).secrets,
    });
  }
}
