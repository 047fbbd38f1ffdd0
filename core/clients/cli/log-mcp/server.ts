// `boxlog mcp --log`: the record, for a person's own agent. It only reads, with the rights of whoever runs it.
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import type { Setting } from '../../../apps/http.ts';
import type { Admin } from '../../admin.ts';
import { answerWith } from './answer.ts';
import { boxTools } from './box-tools.ts';
import { clusterTools } from './cluster-tools.ts';

/** A viewer cannot read the vault, and so names the cluster in the server's own variables. */
function clusterOf(vault: Map<string, string> | undefined): Setting | undefined {
  if (process.env.ELASTIC_URL) return (name) => process.env[name];
  return vault && ((name) => vault.get(name));
}

export function serveLog(admin: Admin, version: string, vault: Map<string, string> | undefined): void {
  const cluster = clusterOf(vault);
  const tools = [...boxTools(admin), ...(cluster ? clusterTools(cluster) : [])];
  serveStdio(() => {
    const server = new McpServer({ name: 'boxlog-log', version });
    for (const { name, find, ...listing } of tools) {
      server.registerTool(name, { ...listing, annotations: { readOnlyHint: true } }, async (input) =>
        answerWith(await find(input), input.limit),
      );
    }
    return server;
  });
}
