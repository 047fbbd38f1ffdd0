import { join } from 'node:path';

/** The built programs. This file lies two folders below the package's top, in the source and in every bundle. */
export const DIST = join(import.meta.dirname, '../../dist');

/** Where everything stands under one BOX_HOME. */
export class Home {
  readonly root: string;
  readonly log: string;
  readonly apiSocket: string;
  readonly peopleSocket: string;
  /** What a core that was started in the background prints. */
  readonly coreOutput: string;
  readonly policy: string;
  readonly vaultTraces: string;
  readonly tasks: string;
  readonly cursors: string;
  readonly cache: string;
  readonly apps: string;
  readonly workspaces: string;

  constructor(root: string) {
    this.root = root;
    this.log = join(root, 'log.jsonl');
    this.apiSocket = join(root, 'api.sock');
    this.peopleSocket = join(root, 'people.sock');
    this.coreOutput = join(root, 'core.out');
    this.policy = join(root, 'policy.json');
    this.vaultTraces = join(root, 'vault-traces.json');
    this.tasks = join(root, 'tasks');
    this.cursors = join(root, 'cursors');
    this.cache = join(root, 'cache');
    this.apps = join(root, 'apps');
    this.workspaces = join(root, 'workspaces');
  }

  token(name: 'admin' | 'metrics'): string {
    return join(this.root, `${name}.token`);
  }

  task(id: string): string {
    return join(this.tasks, id);
  }

  output(id: string): string {
    return join(this.tasks, id, 'output');
  }

  brokerSocket(id: string): string {
    return join(this.tasks, id, 'broker.sock');
  }

  outOfReach(): Error {
    return new Error(`This user cannot reach the box in ${this.root}. Use sudo, or set BOX_HOME to a box of your own.`);
  }
}

/** The host's folders that every task may read, as any user of the machine may. */
export const SYSTEM_FOLDERS = ['/usr', '/etc', '/opt', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/nix', '/snap'];
