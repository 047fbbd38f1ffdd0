import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Admin } from '../../../../core/clients/admin.ts';
import { Home } from '../../../../core/system/paths.ts';
import type { Status } from '../../../../shared/admin.ts';
import { cleanups, folders, needsRoot } from '../../../support.ts';
import { BOXLOG, children } from './child.ts';

describe('a core that is started in the background', () => {
  needsRoot('standing in for sudo');
  const defer = cleanups();
  const makeFolder = folders();
  const { start, boxlog } = children();

  it("gets the proxy variables that sudo dropped, and none of the user's others", async () => {
    const home = join(makeFolder(), 'box');
    defer(() => boxlog({ home }, 'stop').ended);
    const sudo = `env -i PATH=/usr/bin:/bin BOX_HOME=${home} BOX_PORT=0 SUDO_UID=1000 SUDO_USER=ann SUDO_COMMAND=x "$@"; :`;
    const env = { PATH: process.env.PATH, USER: 'ann', no_proxy: 'inside.test', MINE: 'private' };
    const command = [process.execPath, BOXLOG, 'people', 'add', 'bob', '--role', 'viewer'];
    await start(home, ['sh', '-c', sudo, 'sh', ...command], { env }).ended;
    const { pid } = await new Admin(new Home(home), {}).get<Status>('/api/status');
    expect(readFileSync(`/proc/${pid}/environ`, 'utf8'))
      .to.include('no_proxy=inside.test')
      .and.not.include('MINE');
  });
});
