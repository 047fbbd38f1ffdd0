// Drives an unpatched Firefox over WebDriver BiDi. Playwright's own BiDi client sends commands that the ESR lacks.
import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { WebSocket } from 'undici';
import { until } from '../../core/clients/testing/index.ts';
import { findProgram } from './portal-browser.ts';

const START_MS = 120_000;

/** Firefox's own services all begin by looking up a name, and the tests use only addresses. */
const QUIET = {
  'network.dns.disabled': true,
  'network.trr.mode': 5,
  'network.proxy.type': 0,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'app.normandy.enabled': false,
  'datareporting.policy.dataSubmissionEnabled': false,
};

/** One tab of a new Firefox, which keeps all its files in `profile`. `defer` is given what ends it. */
export async function openFirefox(profile: string, defer: (end: () => Promise<unknown>) => void) {
  const prefs = Object.entries(QUIET).map(([name, value]) => `user_pref("${name}", ${value});\n`);
  writeFileSync(join(profile, 'user.js'), prefs.join(''));
  const flags = ['--headless', '--no-remote', '--profile', profile, '--remote-debugging-port=0', 'about:blank'];
  const firefox = spawn(findProgram('firefox-esr', 'FIREFOX'), flags, {
    env: { PATH: process.env.PATH, HOME: profile },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  // Its pipe closes once its child processes have gone too, and write to the profile no more.
  const closed = once(firefox, 'close');
  defer(() => {
    firefox.kill('SIGKILL');
    return closed;
  });
  let printed = '';
  firefox.stderr.on('data', (text) => {
    printed += text;
  });
  const [, address] = await until('Firefox to listen', () => /BiDi listening on (\S+)\n/.exec(printed), START_MS);

  const socket = new WebSocket(`${address}/session`);
  await once(socket, 'open');
  const replies = new EventEmitter();
  /** What the page has thrown and not caught. */
  const faults: string[] = [];
  socket.addEventListener('message', ({ data }) => {
    const message = JSON.parse(data);
    if (message.type !== 'event') replies.emit(String(message.id), message);
    else if (message.params.type === 'javascript' && message.params.level === 'error') faults.push(message.params.text);
  });
  let lastId = 0;
  async function send(method: string, params: object) {
    socket.send(JSON.stringify({ id: ++lastId, method, params }));
    const [{ error, message, result }] = await once(replies, String(lastId));
    if (error) throw new Error(`${method}: ${error}: ${message}`);
    return result;
  }

  await send('session.new', { capabilities: {} });
  await send('session.subscribe', { events: ['log.entryAdded'] });
  const { context } = await send('browsingContext.create', { type: 'tab' });
  return {
    faults,
    goto: (url: string) => send('browsingContext.navigate', { context, url, wait: 'complete' }),
    /** Resolves to the value of an expression, which must be a string, a number or a boolean. */
    async evaluate(expression: string) {
      const answer = await send('script.evaluate', { expression, target: { context }, awaitPromise: true });
      if (answer.type === 'exception') throw new Error(answer.exceptionDetails.text);
      return answer.result.value;
    },
  };
}
