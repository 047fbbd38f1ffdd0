import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { homeOfUnit } from '../../../core/clients/service.ts';
import { folders } from '../../support.ts';

describe("the service's home", () => {
  const makeFolder = folders();
  const homeOf = (properties) => homeOfUnit((name) => properties[name] ?? []);
  const file = (text: string) => {
    const path = join(makeFolder(), 'boxlog');
    writeFileSync(path, text);
    return `${path} (ignore_errors=yes)`;
  };

  it('is the usual one unless something names another', () => {
    const EnvironmentFiles = ['/no/such/file (ignore_errors=yes)', file('#BOX_HOME=/a\n;BOX_HOME=/b\nBOX_PORT=0\n')];
    expect(homeOf({ EnvironmentFiles, Environment: ['MY_BOX_HOME=/c'] })).to.equal('/var/lib/box');
  });

  for (const text of [
    'BOX_HOME=/srv/box',
    'A=1\r\n\r\nBOX_HOME="/srv/box/"\r\n',
    "; a note\n BOX_HOME = '/srv/box'\n",
  ]) {
    it(`is read from ${JSON.stringify(text)}`, () => {
      expect(homeOf({ EnvironmentFiles: [file(text)] })).to.equal('/srv/box');
    });
  }

  it("is a flag's, else the last file's, else the unit's own", () => {
    const own = { Environment: ['A=1 "BOX_HOME=/my box"'] };
    const withFiles = { ...own, EnvironmentFiles: [file('BOX_HOME=/first'), file('BOX_HOME=/last')] };
    const ExecStart = ['{ path=/usr/bin/env ; argv[]=/usr/bin/env boxlog serve --home /flag ; ignore_errors=no }'];
    expect([own, withFiles, { ...withFiles, ExecStart }].map(homeOf)).to.eql(['/my box', '/last', '/flag']);
  });
});
