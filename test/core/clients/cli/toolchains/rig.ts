import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { folders } from '../../../../support.ts';
import { put } from '../../../sandbox/rig.ts';
import { BOXLOG, children } from '../child.ts';

export const SYSTEM = '/usr/sbin:/usr/bin:/sbin:/bin';
export const says = (word) => `#!/bin/sh\necho ${word}\n`;

/** Call in a `describe`: gives each test a home of its own, and runs `boxlog` as someone who lives there. */
export function callers(box) {
  const folder = folders();
  const { start } = children();
  const caller = {
    home: '',
    at: (path) => join(caller.home, path),
    /** Writes files, of which scripts are executable, and links. */
    has(files, links = {}) {
      put(caller.home, files);
      for (const [name, text] of Object.entries(files)) if (text.startsWith('#!')) fs.chmodSync(caller.at(name), 0o755);
      for (const [name, target] of Object.entries(links)) {
        fs.mkdirSync(dirname(caller.at(name)), { recursive: true });
        fs.symlinkSync(target, caller.at(name));
      }
    },
    giveTo: (uid) => execFileSync('chown', ['-hR', `${uid}:${uid}`, caller.home]),
    /** `path` lists folders in the home, which go before the system's. */
    start(argv, { path = [], env = {}, ...options } = {}) {
      const PATH = [...path.map(caller.at), SYSTEM].join(':');
      const all = { PATH, HOME: caller.home, BOX_HOME: box.home, BOX_PORT: '0', ...env };
      const run = start(box.home, argv, { cwd: caller.home, ...options, env: all });
      run.child.stdin.end();
      return run.ended;
    },
    boxlog: (args, options) => caller.start([process.execPath, BOXLOG, ...args], options),
    async output(args, options) {
      const { code, stdout, stderr } = await caller.boxlog(args, options);
      expect(code, stderr).to.equal(0);
      return stdout;
    },
    sh: (script, options, flags = []) => caller.output(['run', ...flags, '--', 'sh', '-c', script], options),
    /** Every file under the home in which a task can read the word PRIVATE. */
    leaks: (options, flags) => caller.sh(`grep -rls PRIVATE ${caller.home}; true`, options, flags),
  };
  beforeEach(() => {
    caller.home = put(folder(), { '.ssh/id_ed25519': 'PRIVATE', '.netrc': 'PRIVATE', 'notes.txt': 'PRIVATE' });
  });
  return caller;
}
