// A person at a terminal: a shell script runs in a real pseudo-terminal, and a test types and reads.
import { spawnOnTerminal } from '../../../../../core/sandbox/terminal/index.ts';
import { splitSequences } from '../../../../../shared/terminal/sequences.ts';
import { cleanups, until } from '../../../../support.ts';
import { BOXLOG } from '../child.ts';

/** What a terminal answers when a program asks where the cursor is, and what kind it is. */
const REPLIES = { '\x1b[6n': '\x1b[1;1R', '\x1b[c': '\x1b[?62c' };

const [REPEATS, REPEAT_MS] = [100, 300];

/** Programs place words by moving the cursor, so a test compares texts without their spaces. */
const squeezed = (text: string) =>
  splitSequences(text)
    .filter((_, at) => at % 2 === 0)
    .join('')
    .replace(/\s/g, '');

/** Call in a `describe`. In a script, `boxlog` is the built command, on this box. */
export function terminals() {
  const defer = cleanups();
  return async function open({ home }, script: string, { env = {}, cwd = '/', shell = ['sh'] } = {}) {
    const variables = { PATH: process.env.PATH, TERM: 'xterm-256color', BOX_HOME: home, BOX_PORT: '0', ...env };
    const argv = [
      ...['env', `--chdir=${cwd}`, ...Object.entries(variables).map((pair) => pair.join('='))],
      ...[...shell, '-c', `boxlog() { '${process.execPath}' '${BOXLOG}' "$@"; }\n${script}`],
    ];
    const { child, streams, finish } = await spawnOnTerminal(argv, {
      ptmx: '/dev/ptmx',
      size: { columns: 100, rows: 30 },
    });
    let read = 0;
    const terminal = {
      pid: child.pid,
      output: '',
      type: (keys: string) => void streams.stdin.write(keys),
      resize: (columns: number, rows: number) => streams.resize({ columns, rows }),
      /** Resolves once this text has appeared since the last that was waited for. */
      async shows(text: string, timeoutMs?: number) {
        const wanted = squeezed(text);
        const place = () => squeezed(terminal.output).indexOf(wanted, read) + 1;
        const found = await until(`"${text}"`, place, timeoutMs).catch((error) => {
          throw new Error(
            `${error.message} The terminal has: ${JSON.stringify(squeezed(terminal.output).slice(-1500))}`,
          );
        });
        read = found - 1 + wanted.length;
      },
      /** Presses a key until the text appears: an interface ignores keys while it changes, or wants one twice. */
      async repeats(keys: string, text: string) {
        for (let left = REPEATS; ; left--) {
          terminal.type(keys);
          try {
            return await terminal.shows(text, REPEAT_MS);
          } catch (error) {
            if (left === 0) throw error;
          }
        }
      },
      ended: child.ended.then(async ({ code }) => {
        finish();
        await streams.stdout.toArray();
        return code;
      }),
    };
    streams.stdout.setEncoding('utf8').on('data', (text) => {
      terminal.output += text;
      for (const [question, reply] of Object.entries(REPLIES)) if (text.includes(question)) terminal.type(reply);
    });
    defer(() => {
      child.kill('SIGKILL', true);
      return terminal.ended;
    });
    return terminal;
  };
}

export const lastTask = async (box) => (await box.api('GET', '/api/tasks')).json.at(-1);
