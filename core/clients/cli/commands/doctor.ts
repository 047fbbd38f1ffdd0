import { type Command, Option } from 'commander';
import type { Finding } from '../doctor/finding.ts';
import { dataCommand, type JsonOption } from '../options.ts';
import { print, printJson, report } from '../output.ts';

function show(findings: Finding[]): void {
  const width = Math.max(...findings.map(({ check }) => check.length));
  const line = (state: string, check: string, text: string) => `${state.padEnd(7)}  ${check.padEnd(width)}  ${text}`;
  for (const { check, state, message, fix } of findings) {
    print(line(state === 'failed' ? 'FAILED' : state, check, message), ...(fix ? [line('', '', `Fix: ${fix}`)] : []));
  }
}

async function doctor(options: JsonOption & { trials?: string }, command: Command): Promise<void> {
  if (options.trials) {
    const { runTrials } = await import('../doctor/trials.ts');
    return printJson(JSON.stringify(await runTrials(options.trials)));
  }
  const checks = await (await import('../doctor/index.ts')).examine(command);
  const ok = checks.every(({ state }) => state !== 'failed');
  report(options, { ok, checks }, () => show(checks));
  if (!ok) process.exitCode = 1;
}

export function register(program: Command): void {
  dataCommand(program, 'doctor', 'check what this machine and box need, and name the fix for each miss')
    .addOption(new Option('--trials <folder>').hideHelp())
    .action(doctor);
}
