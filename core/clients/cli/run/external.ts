import { codeOf } from '../../../../shared/errors.ts';

/** The command of `boxlog run --external`. `error` is the task's, if `code` is not 0. */
export interface External {
  ended: Promise<{ code: number; error: string }>;
  kill(signal: NodeJS.Signals): void;
}

/** Runs a command with this process's input and output. */
export function startExternal(argv: string[], variables: NodeJS.ProcessEnv | Promise<NodeJS.ProcessEnv>): External {
  // Loaded only now, since it brings the C library's bindings, which no other command needs.
  const started = Promise.all([import('../../../system/spawn.ts'), variables]).then(([{ startProcess }, env]) =>
    // The shell looks the program up on the command's own PATH, and runs a script that has no `#!` line.
    startProcess(['/bin/sh', '-c', 'exec "$@"', 'boxlog', ...argv], { env, stdio: [0, 1, 2], ownSession: false }),
  );
  const ended = started
    .then((child) => child.ended)
    .then(
      ({ code, signal }) => {
        if (signal) return { code, error: `The worker was killed by ${signal}.` };
        return {
          code,
          error:
            code === 127
              ? `The program ${argv[0]} was not found, or exited with code 127.`
              : `The worker exited with code ${code}.`,
        };
      },
      (error) => ({ code: 126, error: `The program ${argv[0]} could not be started (${codeOf(error)}).` }),
    );
  return {
    ended,
    kill: (signal) =>
      void started.then(
        (child) => child.kill(signal),
        () => {},
      ),
  };
}
