import type { Command } from 'commander';
import { clusterSettings } from '../cluster-settings.ts';
import { adminOf } from '../options.ts';

/** Without --log, it is a program of its own, which core/clients/bin.ts starts. */
export function register(program: Command): void {
  program
    .command('mcp')
    .description("an MCP server: inside a task, with the task's tools; with --log, for reading the record")
    .option('--log', 'let your own agent search the log, show tasks and sum costs')
    .action(async (_options: object, command: Command) => {
      const { serveLog } = await import('../log-mcp/server.ts');
      serveLog(adminOf(command), program.version() as string, clusterSettings(command));
    });
}
