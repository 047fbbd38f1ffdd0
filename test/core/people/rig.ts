import { spawnSync } from 'node:child_process';
import { chmodSync, chownSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, ok, until } from '../../support.ts';

export const onTcp = async (options = {}) => ({
  ...options,
  env: { BOX_PORT: String(await freePort()), BOX_APPROVAL_WAIT_MS: '5', ...options.env },
});

export const urlOf = async (box) => ok(await box.api('GET', '/api/status')).url.slice(0, -1);

/** A way to call the box over TCP with this token. */
export async function withToken(box, token) {
  const url = await urlOf(box);
  const open = (method, path, body, headers = {}) =>
    fetch(url + path, {
      method,
      body: body && JSON.stringify(body),
      headers: { authorization: `Bearer ${token}`, ...headers },
    });
  const call = async (...request) => {
    const response = await open(...request);
    const text = await response.text();
    return {
      status: response.status,
      text,
      get json() {
        return JSON.parse(text);
      },
    };
  };
  return Object.assign(call, { token, open });
}

export async function addPerson(box, name, roles, more = {}) {
  return withToken(box, ok(await box.api('POST', '/api/people', { name, roles, ...more })).token);
}

/** A request on people.sock from this uid. */
export function asUid(box, uid, path, body) {
  const args = ['-s', '-w', '\n%{http_code}', '--unix-socket', join(box.home, 'people.sock'), `http://box${path}`];
  const { stdout } = spawnSync('curl', body ? [...args, '-d', JSON.stringify(body)] : args, {
    uid,
    gid: uid,
    cwd: '/',
    encoding: 'utf8',
  });
  const text = stdout.slice(0, stdout.lastIndexOf('\n'));
  return {
    status: Number(stdout.slice(-3)),
    text,
    get json() {
      return JSON.parse(text);
    },
  };
}

/** Resolves once this policy is in force. */
export async function setPolicy(box, policy) {
  const { seq } = ok(await box.api('GET', '/api/status')).log;
  writeFileSync(join(box.home, 'policy.json'), JSON.stringify(policy));
  await until('the policy', async () =>
    (await box.events({ type: 'note', after: seq })).some(({ data }) => data.policy),
  );
}

/** Fills a folder with these files, and closes it to all but this uid. */
export function folderOf(folder, uid, files = {}) {
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text, { mode: 0o600 });
  for (const name of ['', ...Object.keys(files)]) chownSync(join(folder, name), uid, uid);
  chmodSync(folder, 0o700);
  return folder;
}
