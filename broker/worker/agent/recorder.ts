import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type ErrorCode, messageOf, Refusal } from '../../../shared/errors.ts';
import { BrokerApi, type Cost, type ReportedResult } from '../api.ts';
import { connect } from '../command.ts';
import { freshKey } from '../keys.ts';
import { fingerprint, isBoxTool, reportCall, reportResult } from '../report.ts';
import { Notes } from './notes.ts';

/** Throws `error` again unless it is a refusal with this code. */
function expectRefusal(error: unknown, code: ErrorCode): void {
  if (!(error instanceof Refusal && error.code === code)) throw error;
}

export async function logMessage(box: BrokerApi, text: string, from: 'agent' | 'subagent'): Promise<void> {
  const data = from === 'agent' ? { summary: true } : { subagent: true };
  if (text.trim() === '') return;
  await box.step(text, data).catch((error) => {
    expectRefusal(error, 'too_large');
    return box.step('(a message too long for a step)', { ...data, ...fingerprint(text) });
  });
}

/**
 * Logs what an agent says it has done. No method rejects: what is told here has happened already, so a failure is
 * printed and the agent's answer still reaches the user. It is the hook that stops an agent that can't be recorded.
 */
export class Recorder {
  private readonly connection = connect();
  private readonly box = new BrokerApi(this.connection);
  readonly notes = new Notes(join(tmpdir(), `boxlog-${freshKey()}`));

  /**
   * Logs a message as a step. Which one is the last is known only later, and one held back could be lost, so each
   * message of the main agent is logged at once as the summary so far.
   */
  message(text: string, from: 'agent' | 'subagent' = 'agent'): Promise<void> {
    return this.attempt('a message', () => logMessage(this.box, text, from));
  }

  /** Logs a result that the hook is not told of, and its call too unless the hook has logged that. */
  toolUse(key: string, tool: string, input: unknown, result: ReportedResult): Promise<void> {
    return this.attempt('a tool use', async () => {
      if (isBoxTool(tool)) return;
      if (!this.notes.close(key)) {
        // A hook that timed out may have logged the call after all, with the input as the agent had tidied it.
        await reportCall(this.connection, key, tool, input).catch((error) => expectRefusal(error, 'conflict'));
      }
      await reportResult(this.connection, key, result);
    });
  }

  cost(cost: Cost): Promise<void> {
    return this.attempt('the cost', () => this.box.cost(cost));
  }

  /** Gives a result to each call that has none, once the agent has ended. */
  close(): Promise<void> {
    return this.attempt('the last results', async () => {
      const error = 'The agent reported no result: the tool was refused, failed or did not finish.';
      for (const key of this.notes.openKeys) await reportResult(this.connection, key, { ok: false, error });
      this.notes.remove();
    });
  }

  private async attempt(what: string, write: () => Promise<unknown>): Promise<void> {
    await write().catch((error) => process.stderr.write(`boxlog could not record ${what}. ${messageOf(error)}\n`));
  }
}
