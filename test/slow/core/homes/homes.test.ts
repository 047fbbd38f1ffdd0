import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import sqlite from 'node-sqlite3-wasm';
import { Admin } from '../../../../core/clients/admin.ts';
import { layoutIn } from '../../../../core/files/layout.ts';
import { Home } from '../../../../core/system/paths.ts';
import { ATTACH, joinPath } from '../../../../shared/link/attach.ts';
import { addPerson, onTcp, setPolicy, urlOf } from '../../../core/people/rig.ts';
import { failure } from '../../../core/sandbox/rig.ts';
import { expectRefusal, folders, isRoot, needsRoot, ok, sharedBox, until } from '../../../support.ts';

describe('a lasting home', () => {
  const box = sharedBox(() => onTcp({ isolated: isRoot }));
  const folder = folders();
  const admin = (...request) => box.api(...request);
  const outputOf = async (id) => ok(await admin('GET', `/api/tasks/${id}/output`)).output.trim();
  const ended = (id) =>
    until('the end', async () => {
      const { task } = ok(await admin('GET', `/api/tasks/${id}?last=0`));
      return task.state !== 'running' && task;
    });

  async function begin(home, script, { as = admin, ...spec } = {}) {
    const command = ['sh', '-ec', `cd; ${script}`];
    return ok(await as('POST', '/api/tasks', { title: 'test', home, command, ...spec })).id;
  }
  async function run(...given) {
    const id = await begin(...given);
    const { state, error } = await ended(id);
    return state === 'done' ? outputOf(id) : `${state}: ${error}`;
  }
  /** Starts a task that runs the script and waits. Gives what ends it. */
  async function held(home, script) {
    const id = await begin(home, `${script}; echo waiting; sleep 60`, { resume: false });
    await until('the script', async () => (await outputOf(id)).endsWith('waiting'));
    return async () => ok(await admin('POST', `/api/tasks/${id}/finish`, { ok: false }));
  }

  it('has what earlier tasks left, failed ones too, with modes, links and holes, through a prune', async () => {
    const fill = `mkdir -p d/e .cache; echo one > d/a; ln d/a b; ln -s d/a l; echo : > x; chmod 4755 x; mkfifo pipe`;
    await run('lasts', `${fill}; truncate -s 1G holes; touch gone .cache/big "$(printf '\\377')"; exit 1`);
    ok(await admin('POST', '/api/prune', { unkept: true }));
    expect(await run('lasts', 'rm gone; echo two >> l; stat -c %h b; stat -c %a x; du holes')).to.match(/^2\n755\n0\s/);
    expect(await run('lasts', 'cat b; LC_ALL=C ls -Ab')).to.equal('one\ntwo\nb\nd\nholes\nl\nx\n\\377');
    expect(await run('another', 'ls -A')).to.equal('');
  });

  it('keeps the changes of two tasks that use it at once, and a database from one of them whole', async () => {
    await run('both', 'mkdir d; echo old | tee shared edited d/a db db-wal');
    const first = await held('both', 'echo 1 | tee first shared edited d/new db-wal db-shm');
    const second = await held('both', 'rm -r edited d; echo 2 | tee second shared db');
    expectRefusal(await admin('DELETE', '/api/homes/both'), 409, /uses that home/);
    await first();
    await second();
    const all = await run('both', 'grep -r . | LC_ALL=C sort');
    expect(all.replace(/saved-during-\w+/g, 'other').split('\n')).to.eql([
      ...['d/new:1', 'db-wal:old', 'db.other-shm:1', 'db.other-wal:1', 'db.other:old', 'db:2', 'edited:1'],
      ...['first:1', 'second:2', 'shared.other:1', 'shared:2'],
    ]);
  });

  it('merges the settings and notes that two tasks have changed', async () => {
    const write = (value) => `echo '${JSON.stringify(value)}' > s.json`;
    await run('merged', `seq 5 > notes; ${write({ allow: ['a', 'b'], runs: 1, gone: 1 })}`);
    const first = await held('merged', `sed -i s/1/one/ notes; ${write({ allow: ['b', 'c'], runs: 3, gone: 1 })}`);
    await run('merged', `sed -i s/5/five/ notes; ${write({ allow: ['a', 'b', 'd'], runs: 2, theme: 'é' })}`);
    await first();
    expect(await run('merged', 'echo $(cat notes; ls)')).to.equal('one 2 3 4 five notes s.json');
    expect(JSON.parse(await run('merged', 'cat s.json'))).to.eql({ allow: ['b', 'd', 'c'], runs: 3, theme: 'é' });
  });

  const signIns = {
    '.claude/.credentials.json': (refreshToken) => ({ claudeAiOauth: { refreshToken, expiresAt: 1 } }),
    '.codex/auth.json': (refresh_token) => ({ tokens: { refresh_token } }),
  };
  for (const [file, signIn] of Object.entries(signIns)) {
    it(`passes a renewed ${file} on to a running task, and a sign-out to later ones`, async () => {
      const write = (token) => `mkdir -p $(dirname ${file}); echo '${JSON.stringify(signIn(token))}' > ${file}`;
      const awaits = (token) => `until grep -qs ${token} ${file}; do sleep 0.05; done`;
      await run('sign-in', write('first'));
      const other = await begin('sign-in', `echo began; ${awaits('second')}; echo renewed; test -w ${file}`);
      await until('the start', async () => (await outputOf(other)) === 'began');
      const renewing = await held('sign-in', write('second'));
      expect(await ended(other)).to.include({ state: 'done' });
      await renewing();
      expect(await run('sign-in', `cat ${file}; rm ${file}`)).to.include('second');
      expect(await run('sign-in', `ls -A $(dirname ${file})`)).to.equal('');
    });
  }

  it('keeps the lines that two tasks have added to one conversation', async () => {
    await run('lines', 'echo old | tee talk.jsonl redone.jsonl');
    const first = await held('lines', 'echo 1 | tee -a talk.jsonl new.jsonl redone.jsonl');
    await run('lines', 'echo 2 | tee -a talk.jsonl new.jsonl; echo anew > redone.jsonl');
    await first();
    expect(await run('lines', 'echo $(cat talk.jsonl new.jsonl redone.jsonl*)')).to.equal('old 2 1 2 1 old 1 anew');
  });

  it("keeps both versions of a database of Codex's that cannot be merged", async () => {
    const index = '.codex/state_5.sqlite';
    const first = await held('index', `mkdir .codex; seq 500 > ${index}; mkfifo ${index}-wal`);
    await run('index', `mkdir .codex; seq 600 > ${index}`);
    await first();
    expect(await run('index', `tail -qn1 ${index}*`)).to.equal('500\n600');
  });

  it("merges the rows that two tasks have added to a database of Codex's", async () => {
    const [file, index] = [join(folder(), 'db'), '.codex/state_5.sqlite'];
    const query = (sql) => {
      const db = new sqlite.Database(file);
      const rows = db.all(sql);
      db.close();
      return rows;
    };
    const write = (sql) => {
      query(sql);
      return `mkdir -p .codex; echo ${fs.readFileSync(file, 'base64')} | base64 -d > ${index}`;
    };
    await run('rows', write('CREATE TABLE t (id INTEGER PRIMARY KEY)'));
    const first = await held('rows', write('INSERT INTO t VALUES (1)'));
    await run('rows', `${write('UPDATE t SET id = 2')}; touch ${index}-wal`);
    await first();
    expect(await run('rows', 'ls .codex')).to.equal('state_5.sqlite');
    fs.writeFileSync(file, await run('rows', `base64 ${index}`), 'base64');
    expect(query('SELECT id FROM t')).to.eql([{ id: 1 }, { id: 2 }]);
  });

  describe('with a database that has a write-ahead log', () => {
    const python = (sql, end) =>
      `/usr/bin/python3 -c "import os, sqlite3; db = sqlite3.connect('app.db', isolation_level=None); db.executescript('${sql}'); ${end}"`;
    const [KILLED, CLOSED] = ['os._exit(0)', 'db.close()'];
    const TABLE = 'PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (0)';
    const shown = (home) =>
      run(home, `${python('', "print(*[n for n, in db.execute('SELECT n FROM t')]); db.close()")}; ls; rm *`);

    before(function () {
      if (!fs.existsSync('/usr/bin/python3')) this.skip();
    });

    for (const [start, made] of Object.entries({ 'an empty log': CLOSED, 'rows in its log': KILLED })) {
      for (const [what, other] of Object.entries({
        'removed it': 'rm app.db*',
        'read it': python('SELECT * FROM t', CLOSED),
        'was killed while reading it': python('SELECT * FROM t', KILLED),
      })) {
        it(`has one task's row if another ${what}, in either order, from ${start}`, async () => {
          for (const end of [KILLED, CLOSED]) {
            const scripts = [other, python('INSERT INTO t VALUES (42)', end)];
            for (const [last, first] of [scripts, scripts.toReversed()]) {
              await run('another', python(TABLE, made));
              const finish = await held('another', last);
              await run('another', first);
              await finish();
              expect(await shown('another')).to.equal('0 42\napp.db');
            }
          }
        });
      }
    }
  });

  it('keeps every version of a file that cannot be merged, and the digits of long numbers', async () => {
    const write = (more) => `echo '{"id": 12345678901234567891, ${more}}' > s.json`;
    const first = await held('aside', `${write('"a": 1')}; echo earlier > s.json.saved-during-$BOX_TASK`);
    await run('aside', write('"b": 2'));
    await first();
    expect((await run('aside', 'cat s.json*')).split('\n')).to.have.members([
      '{"id": 12345678901234567891, "a": 1}',
      '{"id": 12345678901234567891, "b": 2}',
      'earlier',
    ]);
  });

  it('is stored whatever a task has made of its sign-in', async () => {
    const nested = (middle) => `node -p "'['.repeat(9e4) + ${middle} + ']'.repeat(9e4)" > .codex/auth.json`;
    for (const n of [1, 2]) expect(await run('odd', `mkdir -p .codex; ${nested(n)}; echo ${n} >> a`)).to.equal('');
    expect(await run('odd', 'cat a')).to.equal('1\n2');
  });

  it('never follows a link that a task has left in it', async () => {
    const outside = folder();
    fs.writeFileSync(join(outside, 'a'), 'outside');
    await run('links', 'mkdir d e; echo inside | tee d/a e/a f');
    const later = await held('links', 'echo changed | tee d/a d/b f; rm e/a');
    await run('links', `rm -r d e f; ln -s ${outside} d; ln -s ${outside} e; ln -s ${outside}/a f`);
    await later();
    expect(await run('links', 'cat d/a f; ls e')).to.equal('changed\nchanged');
    expect(fs.readdirSync(outside)).to.eql(['a']);
    expect(fs.readFileSync(join(outside, 'a'), 'utf8')).to.equal('outside');
    expect(fs.statSync(outside).uid).to.equal(process.getuid());
  });

  it('gets the changes of a task whose core died', async () => {
    const id = await begin('crash', 'echo kept > a; boxlog step written; sleep 60', { resume: false });
    await box.waitForEvent({ text: 'written' });
    await box.crash();
    await box.start();
    await ended(id);
    expect(await run('crash', 'cat a')).to.equal('kept');
  });

  async function withoutHomes(act) {
    const homes = join(box.home, 'homes');
    fs.renameSync(homes, `${homes}-away`);
    fs.writeFileSync(homes, '');
    return act().finally(() => {
      fs.rmSync(homes);
      fs.renameSync(`${homes}-away`, homes);
    });
  }

  it('is spared by prune in a task from which it could not be stored, and stored by a follow-up', async () => {
    await run('another', `echo old | tee notes gone; echo '{"a":0,"b":0,"c":0}' > s.json`);
    const finish = await held('another', `echo mine | tee notes > new; rm gone; echo '{"a":1,"b":0,"c":1}' > s.json`);
    const { id, error } = await withoutHomes(finish);
    expect(error).to.include('could not be stored');
    expect(ok(await admin('POST', '/api/prune')).unkept).to.include(id);
    await run('another', `echo '{"a":0,"b":2,"c":2}' > s.json`);
    expect(await run('another', 'cat notes', { continues: id })).to.equal('mine');
    expect(ok(await admin('POST', '/api/prune')).tasks).to.include(id);
    expect(await run('another', 'ls; cat notes')).to.equal('new\nnotes\ns.json\nmine');
    expect(JSON.parse(await run('another', 'cat s.json; rm *'))).to.eql({ a: 1, b: 2, c: 2 });
  });

  it('is stored by an undo after the end, but never for a task that was undone while it ran', async () => {
    const { id } = await withoutHomes(await held('another', 'echo mine > ended'));
    const refused = await withoutHomes(() => admin('POST', `/api/tasks/${id}/undo`));
    expect(refused.json.error).to.match(/could not be stored.* repeat the undo/);
    expect(ok(await admin('POST', '/api/prune')).unkept).to.include(id);
    const running = await begin('another', 'echo no > running; echo waiting; sleep 60');
    await until('the script', async () => (await outputOf(running)).endsWith('waiting'));
    for (const task of [id, running, running]) ok(await admin('POST', `/api/tasks/${task}/undo`));
    expect(ok(await admin('POST', '/api/prune')).tasks).to.include.members([id, running]);
    expect(await run('another', 'ls; rm *')).to.equal('ended');
  });

  it('keeps a newer setting and sign-in over those that are stored late', async () => {
    const set = (value) =>
      `mkdir -p .codex; echo ${value} | tee setting db db-wal; echo '{"t":"${value}"}' > .codex/auth.json`;
    await run('another', set('first'));
    const ask = `curl -s --unix-socket "$BOX_SOCKET" http://box/ask -d '{"key":"k","question":"Go on?"}'`;
    const id = await begin('another', `${ask}; ${set('old')}; exit 1`);
    const approval = await box.waitForApproval();
    await withoutHomes(async () => {
      await box.approve(approval.id);
      await box.waitForEvent({ task: id, type: 'task.state', state: 'failed' });
    });
    await run('another', set('new'));
    ok(await admin('POST', `/api/tasks/${id}/undo`));
    expect((await run('another', 'grep -r . . | sort; rm -r * .codex')).split('\n')).to.have.members([
      './.codex/auth.json:{"t":"new"}',
      ...['setting', 'db', 'db-wal'].map((name) => `./${name}:new`),
      ...[`setting.saved-during-${id}`, `db.saved-during-${id}`, `db.saved-during-${id}-wal`].map(
        (name) => `./${name}:old`,
      ),
    ]);
  });

  for (const order of [
    [0, 1, 2],
    [1, 2, 0],
  ]) {
    it(`keeps the latest value of three that wait, undone in the order ${order}`, async () => {
      await run('another', `echo '{"v":"first"}' > s.json; echo first > talk.jsonl`);
      const ids = [];
      for (const n of [0, 1, 2]) {
        const script = `echo '{"v":${n},"own${n}":1}' > s.json; echo ${n} >> talk.jsonl`;
        ids.push((await withoutHomes(await held('another', script))).id);
      }
      for (const n of order) ok(await admin('POST', `/api/tasks/${ids[n]}/undo`));
      expect(await run('another', 'echo $(cat talk.jsonl)')).to.equal('first 0 1 2');
      expect(JSON.parse(await run('another', 'cat s.json; rm *'))).to.eql({ v: 2, own0: 1, own1: 1, own2: 1 });
    });
  }

  it("joins a running task's lines to a conversation that has got late ones meanwhile", async () => {
    const { id } = await withoutHomes(await held('another', 'echo late > talk.jsonl'));
    await run('another', 'echo stored > talk.jsonl');
    const running = await held('another', 'echo running >> talk.jsonl');
    ok(await admin('POST', `/api/tasks/${id}/undo`));
    await running();
    expect(await run('another', 'echo $(cat *); rm *')).to.equal('late stored running');
  });

  it('leaves the name to a newer link, file or folder, and puts what comes late beside it', async () => {
    await run('another', 'mkdir was; echo 0 | tee a > was/x; ln -s first l');
    const late = 'echo old | tee a d was/x; mkdir f; echo old > f/x; ln -sfn old l';
    const { id } = await withoutHomes(await held('another', late));
    await run('another', 'ln -sf new a; mkdir d; rm -r was; echo new | tee f was; ln -sfn new l');
    ok(await admin('POST', `/api/tasks/${id}/undo`));
    const all = await run('another', `find * -printf '%p %y%l\\n'; rm -r *`);
    expect(all.replaceAll(`saved-during-${id}`, 'late').split('\n')).to.have.members([
      ...['a lnew', 'a.late f', 'd d', 'd.late f', 'f f', 'f.late d', 'f.late/x f', 'l lnew', 'l.late lold'],
      ...['was f', 'was.late d', 'was.late/x f'],
    ]);
  });

  it('keeps a file that took the place of a folder, and a link that was changed, when an older task ends', async () => {
    await run('another', 'mkdir d; echo 0 > d/x; ln -s first l');
    const older = await held('another', 'echo edited > d/x; rm l');
    await run('another', 'rm -r d; echo file > d; ln -sfn new l');
    await older();
    expect(await run('another', 'echo $(cat d/x d.saved-*; readlink l); rm -r *')).to.equal('edited file new');
  });

  it('takes a file for part of a database only beside one that is not text, and loses none for its name', async () => {
    await run('another', 'echo 0 > work-journal');
    const first = await held('another', "echo A | tee -a work-journal > travel; mkdir dream; printf 'A\\0' > db");
    await run('another', 'echo B | tee -a work-journal dream-journal db-journal > travel-journal');
    await first();
    const all = await run('another', "grep -ar . | tr -d '\\0'; rm -r *");
    expect(all.replace(/saved-during-[a-z\d]+/g, 'other').split('\n')).to.have.members([
      ...['work-journal:0', 'work-journal:A', 'work-journal.other:0', 'work-journal.other:B'],
      ...['dream-journal:B', 'travel:A', 'travel-journal:B', 'db:A', 'db.other-journal:B'],
    ]);
  });

  it('has both changes to two notes of which one is named like the journal of the other', async () => {
    await run('another', 'echo 0 | tee work work-journal old old-journal');
    const first = await held('another', 'echo A >> work; rm old');
    await run('another', 'echo B | tee -a work-journal old-journal');
    await first();
    const all = await run('another', 'grep -r . | LC_ALL=C sort | xargs; rm *');
    expect(all).to.equal('old-journal:0 old-journal:B work-journal:0 work-journal:B work:0 work:A');
  });

  it('leaves its name to a folder with newer files, and sets no link aside that is the same', async () => {
    await run('another', 'mkdir d; echo 0 > d/x; ln -s a l');
    const { id } = await withoutHomes(await held('another', 'rm -r d; echo late > d; ln -sfn b l'));
    await run('another', 'echo new > d/y; ln -sfn b l');
    ok(await admin('POST', `/api/tasks/${id}/undo`));
    expect(await run('another', 'echo * $(cat d/* d.*); rm -r *')).to.equal(`d d.saved-during-${id} l new late`);
  });

  it('joins whole lines, also where a conversation ends without a line break', async () => {
    await run('another', `printf 'a\\nb' > c.jsonl`);
    const add = (line) => `printf '\\n${line}' >> c.jsonl; echo ${line} >> d.jsonl`;
    const { id } = await withoutHomes(await held('another', add('1')));
    await run('another', add('21'));
    const running = await held('another', add('3'));
    ok(await admin('POST', `/api/tasks/${id}/undo`));
    await running();
    expect(await run('another', 'cat *; rm *')).to.equal('a\nb\n1\n21\n31\n21\n3');
  });

  it('waits for a later task that only lacks room, so that the newer value wins', async function () {
    if (!isRoot) this.skip();
    const homes = join(box.home, 'homes');
    execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=2g,mode=700', 'tmpfs', homes]);
    try {
      const older = await withoutDisk(await held('room', `echo '{"v":1}' > s.json`));
      await withoutDisk(await held('room', `echo '{"v":2}' > s.json; yes | head -c 90000000 > big`));
      execFileSync('mount', ['-o', 'remount,size=80m', homes]);
      expect((await admin('POST', `/api/tasks/${older.id}/undo`)).json.error).to.include('no room');
      execFileSync('mount', ['-o', 'remount,size=2g', homes]);
      ok(await admin('POST', `/api/tasks/${older.id}/undo`));
      expect(JSON.parse(await run('room', 'cat s.json'))).to.eql({ v: 2 });
    } finally {
      execFileSync('umount', ['--lazy', homes]);
    }

    function withoutDisk(act) {
      execFileSync('mount', ['-o', 'remount,ro', homes]);
      return act().finally(() => execFileSync('mount', ['-o', 'remount,rw', homes]));
    }
  });

  it("is stored late although a later task's changes can never be", async () => {
    const { id } = await withoutHomes(await held('another', 'echo mine > early'));
    const deep = await (await held('another', `mkdir -p ${Array(11).fill('d'.repeat(200)).join('/')}`))();
    ok(await admin('POST', `/api/tasks/${id}/undo`));
    expect(await run('another', 'ls; rm *')).to.equal('early');
    expect((await admin('POST', `/api/tasks/${deep.id}/undo`)).json.error).to.include('over 2048 bytes');
    ok(await admin('DELETE', '/api/homes/another'));
  });

  it('stays removed when that happens while late changes are stored', async () => {
    const ids = [];
    for (const n of [1, 2, 3]) ids.push((await withoutHomes(await held('racing', `echo ${n} > same`))).id);
    const undoing = admin('POST', `/api/tasks/${ids[0]}/undo`);
    await until('the first store', () => !fs.existsSync(layoutIn(new Home(box.home), ids[2]).unstored));
    ok(await admin('DELETE', '/api/homes/racing'));
    ok(await undoing);
    expect(ok(await admin('GET', '/api/homes')).map(({ name }) => name)).not.to.include('racing');
  });

  it('is not brought back by an undo once it is removed', async () => {
    const { id } = await withoutHomes(await held('another', 'echo unwanted > .profile'));
    ok(await admin('DELETE', '/api/homes/another'));
    await run('another', 'touch new');
    ok(await admin('POST', `/api/tasks/${id}/undo`));
    expect(await run('another', 'ls -A; rm new')).to.equal('new');
  });

  it('has a task say that its end waits for room, and is stored once there is some', async function () {
    if (!isRoot) this.skip();
    const homes = join(box.home, 'homes');
    fs.mkdirSync(homes, { recursive: true });
    execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=8m,mode=700', 'tmpfs', homes]);
    try {
      const running = box.cli(['run', '--task-home', 'big', '--', 'sh', '-c', 'yes | head -c 9000000 > ~/big']);
      const { task } = await box.waitForEvent({ type: 'note', track: 'allowance' });
      expect((await box.cli(['show', task])).stdout).to.match(/had to wait for room\. .* no room for 9 MiB/);
      execFileSync('mount', ['-o', 'remount,size=2g', homes]);
      const { code, stderr } = await running;
      expect([code, stderr.match(/cannot end until there is room/g).length]).to.eql([0, 1]);
      expect((await box.cli(['run', '--task-home', 'big', '--', 'sh', '-c', 'wc -c < ~/big'])).stdout).to.equal(
        '9000000\n',
      );
    } finally {
      execFileSync('umount', ['--lazy', homes]);
    }
  });

  it('is listed and removed by name, and a name is never a path', async () => {
    await run('listed', 'echo 12345 > a');
    expect(ok(await admin('GET', '/api/homes'))).to.deep.include({ name: 'listed', bytes: 6, files: 1 });
    expect((await box.cli(['homes', 'rm', 'listed'])).stdout).to.include('is removed');
    expect(await run('listed', 'ls -A')).to.equal('');
    expectRefusal(await admin('DELETE', '/api/homes/..%2F..%2Ftasks'), 404);
    expectRefusal(await admin('POST', '/api/tasks', { title: 't', command: ['true'], home: '../x' }), 400, /"home"/);
  });

  describe('of confined tasks', () => {
    needsRoot('confining a task');

    it("is one person's, whatever the others are called", async () => {
      const [ann, bob] = await Promise.all(['ann', 'bob'].map((name) => addPerson(box, name, ['launcher'])));
      const boss = await addPerson(box, 'boss', ['admin']);
      const named = (name) => (method, path, body) => boss(method, path, body, { 'box-name': name });
      await run('mine', 'echo root > a');
      expect(await run('mine', 'ls; echo boss > a', { as: named('root') })).to.equal('');
      expect(await run('mine', 'cat a', { as: named('ann') })).to.equal('boss');
      expect(await run('mine', 'ls; echo ann > a', { as: ann })).to.equal('');
      expect(await run('mine', `ls; ls ${box.home}/homes 2> /dev/null || :`, { as: bob })).to.equal('');
      ok(await bob('DELETE', '/api/homes/mine'));
      expect(await run('mine', 'cat a', { as: ann })).to.equal('ann');
      expect(ok(await ann('GET', '/api/homes')).map(({ name }) => name)).to.eql(['mine']);
      expect(fs.statSync(join(box.home, 'homes')).mode & 0o777).to.equal(0o700);
      ok(await admin('DELETE', '/api/people/ann'));
      expect(await run('mine', 'ls', { as: await addPerson(box, 'ann', ['launcher']) })).to.equal('');
    });

    it("is closed to a new launcher with a removed one's name, whose task still runs", async () => {
      const earlier = await addPerson(box, 'dee', ['launcher']);
      const running = await begin('mine', 'echo old > sign-in; sleep 2', { as: earlier });
      ok(await admin('DELETE', '/api/people/dee'));
      const later = await addPerson(box, 'dee', ['launcher']);
      const joining = new Admin(new Home(box.home), { BOX_URL: await urlOf(box), BOX_TOKEN: later.token });
      expect((await failure(joining.upgrade(joinPath(running), ATTACH.protocol))).message).to.match(/an earlier dee/);
      const { id, state } = await ended(running);
      expect(state).to.equal('done');
      expect(await run('mine', 'ls', { as: later })).to.equal('');
      expectRefusal(await later('POST', '/api/tasks', { continues: id }), 403, /home of an earlier dee/);
    });

    it("is taken over by a follow-up only if that is the same person's", async () => {
      const cay = await addPerson(box, 'cay', ['launcher']);
      const continues = (await ended(await begin('next', 'true', { as: cay, terminal: true, toolchains: [folder()] })))
        .id;
      const follow = async (as) => ok(await as('POST', '/api/tasks', { continues }));
      expect(await follow(cay)).to.include({ home: 'next', terminal: false });
      expect(await follow(admin)).to.not.have.property('home');
      const { stdout } = await box.cli(['run', '--json', '--no-toolchains', '--continue', continues]);
      expect(JSON.parse(stdout)).to.deep.include({ toolchains: [], hosts: [] }).and.not.have.property('home');
    });

    it('is held to the disk limit, and loses nothing to a task that breaks it', async () => {
      const limits = { diskBytes: 8 << 20 };
      for (const name of 'ab') expect(await run('big', `head -c 5M /dev/zero > ${name}`, { limits })).to.equal('');
      expect(await run('big', 'true', { limits })).to.match(/^failed: The home big has 10.*Raise --disk/);
      const greedy = 'rm a; head -c 99M /dev/zero > c; sleep 60';
      expect(await run('big', greedy, { limits: { diskBytes: 16 << 20 } })).to.match(/disk limit/);
      expect(await run('big', 'ls')).to.equal('a\nb');
    });

    it("does not store a task's decoy key", async () => {
      await setPolicy(box, { decoys: true });
      expect(await run('decoy', 'ls -A')).to.not.equal('');
      await setPolicy(box, {});
      expect(await run('decoy', 'ls -A')).to.equal('');
    });
  });
});
