import { join } from 'node:path';
import { hasGitConfig } from '../files/git/config.ts';
import { INSIDE, SYSTEM_PATH } from './inside.ts';
import type { Launch } from './types.ts';

const PRELOAD = 'task/proxy-preload.cjs';
/** Go reads no cgroup. Its collector aims for this share of the limit, which leaves room for what is not its heap. */
const GO_MEMORY_SHARE = 0.9;
const LOOPBACK = ['localhost', '127.0.0.1', '::1'];

/** Paths as the task sees them. */
export interface TaskPaths {
  home: string;
  socket: string;
  bin: string;
  dist: string;
  gitConfig: string;
}

function proxyVariables({ spec }: Launch, url: string): Record<string, string> {
  // A loopback name means the task's own servers, unless its hosts use that name for the machine's.
  const listed = spec.hosts.map((host) => host.toLowerCase().replace(/:\d+$/, '').replace(/[[\]]/g, ''));
  const direct = LOOPBACK.filter((name) => !listed.includes(name)).join(',');
  return { HTTP_PROXY: url, HTTPS_PROXY: url, NO_PROXY: direct, http_proxy: url, https_proxy: url, no_proxy: direct };
}

function pathOf({ spec, command, uid }: Launch, given: string | undefined, bin: string): string {
  if (given !== undefined) return `${given}:${bin}`;
  const callers = spec.callerEnv.PATH?.split(':') ?? [];
  // The caller's PATH may lead into the task's files, which must not replace the program that records an agent.
  const first = uid !== undefined && callers.length > 0 && command[0] === 'boxlog' ? [INSIDE.ownBin] : [];
  return [...new Set([...first, ...callers, bin, ...SYSTEM_PATH.split(':')])].join(':');
}

/** All of a worker's variables. */
export function environmentOf(launch: Launch, paths: TaskPaths, proxyPort: number): Record<string, string> {
  const url = `http://127.0.0.1:${proxyPort}`;
  const own = launch.env(url);
  const proxied = launch.uid !== undefined || launch.spec.hosts.length > 0;
  const { callerEnv, limits } = launch.spec;
  const user = `box-${launch.id}`;
  const env: Record<string, string> = {
    LANG: 'C.UTF-8',
    ...(launch.uid !== undefined && { GOMEMLIMIT: String(Math.floor(limits.memoryBytes * GO_MEMORY_SHARE)) }),
    ...callerEnv,
    HOME: paths.home,
    USER: user,
    LOGNAME: user,
    ...(hasGitConfig(launch.spec) && { GIT_CONFIG_SYSTEM: paths.gitConfig }),
    // A subfolder and the `.git` above it are separate mounts.
    ...(launch.uid !== undefined && launch.spec.folder !== undefined && { GIT_DISCOVERY_ACROSS_FILESYSTEM: '1' }),
    ...(proxied && proxyVariables(launch, url)),
    ...own,
    PATH: pathOf(launch, own.PATH, paths.bin),
    BOX_SOCKET: paths.socket,
    BOX_TASK: launch.id,
  };
  if (proxied) {
    env.NODE_OPTIONS = `--require ${JSON.stringify(join(paths.dist, PRELOAD))} ${own.NODE_OPTIONS ?? ''}`.trim();
  }
  return env;
}
