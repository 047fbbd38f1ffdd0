import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Admin } from '../../../core/clients/admin.ts';
import { Home } from '../../../core/system/paths.ts';
import { DOCUMENTS } from '../../../scripts/openapi/apis.ts';
import { ATTACH, joinPath } from '../../../shared/link/attach.ts';
import { expectRefusal, logText, ok, sharedBox, until } from '../../support.ts';
import { addPerson, onTcp, urlOf, withToken } from './rig.ts';

/** Written out here, so that a new route fails this test until someone has decided who may use it. */
const EVERYONE = ['GET /api/health', 'POST /api/sign-in'];
const PERSON = [...EVERYONE, 'GET /api/me', 'POST /api/links', 'GET /api/checkpoint/key'];
const LISTS = [
  'status',
  'tasks',
  'task-rows',
  'approvals',
  'log',
  'log/stream',
  'log/partners',
  'policy',
  'progress',
  'cost',
].map((name) => `GET /api/${name}`);
const OF_A_TASK = [
  '',
  '/usage',
  '/output',
  '/review',
  '/story',
  '/files',
  '/diff',
  '/patch',
  '/stat',
  '/changes',
  '/view',
  '/export',
].map((rest) => `GET /api/tasks/{id}${rest}`);
const OF_THE_BOX = ['history', 'apps', 'checkpoint', 'proofs/inclusion', 'proofs/consistency', 'archives'].map(
  (name) => `GET /api/${name}`,
);
const VIEWER = [...PERSON, ...LISTS, ...OF_A_TASK, ...OF_THE_BOX, 'GET /metrics'];
const EVERYDAY = ['GET /api/homes', 'DELETE /api/homes/{name}', 'GET /api/upstreams'];
const LAUNCHER = [...PERSON, ...LISTS, ...EVERYDAY, 'GET /metrics', 'POST /api/tasks', 'POST /api/approvals/{id}'];
const ON_OWN_TASK = [
  ...OF_A_TASK,
  'GET /api/tasks/{id}/places',
  ...['finish', 'keep', 'undo'].map((name) => `POST /api/tasks/{id}/${name}`),
];
const ADMIN_ONLY = [
  ...[
    'stop',
    'resume',
    'notes',
    'prune',
    'people',
    'apps/{name}',
    'tasks/{id}/quota',
    'archive',
    'checkpoint/origin',
  ].map((name) => `POST /api/${name}`),
  ...[
    'GET /api/people',
    'DELETE /api/people/{name}',
    'GET /api/vault',
    'PUT /api/vault/{name}',
    'DELETE /api/vault/{name}',
  ],
];
const APPROVER = [...VIEWER, 'POST /api/approvals/{id}', 'POST /api/pause'];

const ROUTES = Object.entries(DOCUMENTS['docs/openapi-admin.json']().paths).flatMap(([path, methods]) =>
  Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
);

describe('people', () => {
  const box = sharedBox(onTcp);

  /** The routes that let this caller in. A body that is not JSON keeps most of them from doing anything. */
  async function openTo(person, id) {
    const open = [];
    for (const route of ROUTES) {
      const [method, path] = route.split(' ');
      const response = await person.open(method, path.replace(/\{\w+\}/, id));
      await response.body.cancel();
      if (![401, 403].includes(response.status)) open.push(route);
    }
    ok(await box.api('POST', '/api/resume'));
    return open;
  }
  const existing = (routes) => ROUTES.filter((route) => routes.includes(route));

  it('can each use exactly the routes of their role', async () => {
    expect(existing([...APPROVER, ...LAUNCHER, ...ON_OWN_TASK, ...ADMIN_ONLY])).to.eql(ROUTES);
    const { id } = await box.spawn();
    const launcher = await addPerson(box, 'walk-launcher', ['launcher']);
    const own = ok(await launcher('POST', '/api/tasks', { title: 'own' })).id;
    const scraper = await withToken(box, readFileSync(join(box.home, 'metrics.token'), 'utf8').trim());
    expect(await openTo(await withToken(box, 'wrong'), id)).to.eql(existing(EVERYONE));
    expect(await openTo(scraper, id)).to.eql(existing([...EVERYONE, 'GET /metrics']));
    expect(await openTo(await addPerson(box, 'walk-viewer', ['viewer']), id)).to.eql(existing(VIEWER));
    expect(await openTo(await addPerson(box, 'walk-approver', ['approver']), id)).to.eql(existing(APPROVER));
    expect(await openTo(launcher, id)).to.eql(existing(LAUNCHER));
    expect(await openTo(launcher, own)).to.eql(existing([...LAUNCHER, ...ON_OWN_TASK]));
    const both = await addPerson(box, 'walk-both', ['viewer', 'launcher']);
    expect(await openTo(both, own)).to.eql(existing([...VIEWER, ...LAUNCHER]));
    expect(await openTo(await addPerson(box, 'walk-admin', ['admin']), id)).to.eql(ROUTES);
  });

  it('need the launcher role for the attach socket too, and join only their own tasks', async () => {
    const upgrade =
      (path) =>
      async ({ token }) =>
        new Admin(new Home(box.home), { BOX_URL: await urlOf(box), BOX_TOKEN: token })
          .upgrade(path, ATTACH.protocol)
          .then(
            (socket) => socket.destroy() && 'open',
            (error) => error.code,
          );
    const people = [
      { token: 'wrong' },
      await addPerson(box, 'at-1', ['approver']),
      await addPerson(box, 'at-2', ['launcher']),
    ];
    expect(await Promise.all(people.map(upgrade(ATTACH.path)))).to.eql(['unauthorized', 'forbidden', 'open']);
    // An external task has no output to join, so whoever is let in gets a conflict.
    const [own, other] = [ok(await people[2]('POST', '/api/tasks', { title: 'own' })), await box.spawn()];
    const joining = ({ id }) => Promise.all(people.map(upgrade(joinPath(id))));
    expect(await joining(own)).to.eql(['unauthorized', 'forbidden', 'conflict']);
    expect(await joining(other)).to.eql(['unauthorized', 'forbidden', 'forbidden']);
  });

  it('are named on what they do, and only an admin chooses the name', async () => {
    const [judge, boss] = [await addPerson(box, 'judge', ['approver']), await addPerson(box, 'boss', ['admin'])];
    const task = ok(await boss('POST', '/api/tasks', { title: 't' }, { 'box-name': 'Zo%C3%AB' }));
    const mine = await box.spawn();
    ok(await mine.post('/ask', { key: 'k', question: 'May I?' }));
    const { seq: after } = ok(await box.api('GET', '/api/status')).log;
    ok(await judge('POST', `/api/approvals/${mine.id}.task.k`, { approved: true, by: 'boss' }, { 'box-name': 'boss' }));
    ok(await judge('POST', '/api/pause', {}));
    for (const [method, path, body] of [
      ['POST', '/api/resume', {}],
      ['PUT', '/api/vault/A_SITE', { value: 'v' }],
      ['POST', '/api/apps/example', { enabled: true }],
      ['POST', `/api/tasks/${task.id}/quota`, { totalBytes: 9 }],
      ['POST', `/api/tasks/${task.id}/finish`, { ok: false }],
      ['POST', `/api/tasks/${task.id}/undo`, {}],
      ['DELETE', '/api/people/judge'],
    ]) {
      ok(await boss(method, path, body));
    }
    const caused = (await box.events({ after })).filter(({ state }) => state !== 'running');
    expect(caused.map(({ who }) => who)).to.eql([
      { approver: 'judge' },
      { by: 'judge' },
      ...Array(7).fill({ by: 'boss' }),
    ]);
    expect(caused[0].by).to.equal('judge');
    for (const event of caused) expect(Object.keys(event).slice(-2)).to.eql(['who', 'prev']);
    expect(task.who).to.eql({ asked: 'Zoë', via: 'boss' });
    expect(logText(box)).not.to.include(boss.token);
  });

  it('lose their streams and sign-ins when they are removed, and their rights when they expire', async () => {
    const reader = await addPerson(box, 'reader', ['viewer']);
    const code = ok(await reader('POST', '/api/links', {})).url.split('#code=')[1];
    const portal = await withToken(box, ok(await reader('POST', '/api/sign-in', { code })).token);
    expect(ok(await portal('GET', '/api/me'))).to.deep.include({ name: 'reader', roles: ['viewer'] });
    expectRefusal(await portal('POST', '/api/pause', {}), 403, /takes the role approver, and reader is viewer/);
    expectRefusal(await (await withToken(box, `${portal.token.slice(0, -1)}x`))('GET', '/api/me'), 401);
    await box.restart();
    const streams = await Promise.all([reader, portal].map((person) => person.open('GET', '/api/log/stream')));
    ok(await box.api('DELETE', '/api/people/reader'));
    for (const stream of streams) expect(await stream.text().catch(() => 'ended')).to.equal('ended');
    await addPerson(box, 'reader', ['viewer']);
    for (const person of [reader, portal]) expectRefusal(await person('GET', '/api/me'), 401);

    const guest = await addPerson(box, 'guest', ['viewer'], { expiresSeconds: 0.05 });
    await until('the expiry', async () => /guest expired at/.test((await guest('GET', '/api/me')).text));
  });

  it('are refused a name, role or uid that cannot be', async () => {
    await addPerson(box, 'Ann', ['viewer'], { uid: 4001 });
    for (const [person, status, says] of [
      [{ name: 'ann' }, 409, /already a person Ann/],
      [{ name: 'Admin' }, 400, /box's own/],
      [{ name: 'a b' }, 400, /"name" must be/],
      [{ roles: ['owner'] }, 400, /must be one of: viewer/],
      [{ uid: 4001 }, 409, /already Ann's/],
      [{ uid: 0 }, 400, /"uid"/],
      [{ uid: 0x7000_0002 }, 400, /its tasks/],
    ]) {
      expectRefusal(await box.api('POST', '/api/people', { name: 'bob', roles: ['viewer'], ...person }), status, says);
    }
  });
});
