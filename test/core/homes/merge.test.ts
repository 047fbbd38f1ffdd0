import * as fs from 'node:fs';
import { expect } from 'chai';
import sqlite from 'node-sqlite3-wasm';
import { mergeDatabases } from '../../../core/homes/merge-database.ts';
import { mergeJson } from '../../../core/homes/merge-json.ts';
import { folders } from '../../support.ts';

describe("merging two tasks' changes to a home", () => {
  const folder = folders();

  it('takes a renewed sign-in whole, whichever task ends last and whatever the other did', () => {
    const signIn = (refreshToken, more = {}) => ({ oauth: { refreshToken, ...more } });
    const [start, renewed] = [signIn('old', { expiresAt: 1 }), signIn('new', { expiresAt: 2 })];
    for (const other of [undefined, {}, signIn('', { expiresAt: 0 }), signIn('old', { plan: 'pro' })]) {
      expect([mergeJson(start, renewed, other), mergeJson(start, other, renewed)]).to.eql([renewed, renewed]);
    }
    expect(mergeJson(start, start, undefined)).to.equal(undefined);
  });

  it('takes a renewal that is stored late, unless the person has signed in or out since', () => {
    const signIn = (refreshToken, more = {}) => ({ oauth: { refreshToken }, ...more });
    const late = (stored) => mergeJson(signIn('old'), signIn('renewed'), stored, true);
    expect(late(signIn('old', { mcp: 1 }))).to.eql(signIn('renewed', { mcp: 1 }));
    for (const stored of [signIn('newer'), undefined, {}, { oauth: null }]) expect(late(stored)).to.eql(stored);
  });

  function withDatabase(path, use) {
    const db = new sqlite.Database(path);
    db.exec('PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF');
    const result = use(db);
    db.close();
    return result;
  }

  /** Each version's changes are still in its write-ahead log, as when its program was killed. */
  function merged(scripts, queries) {
    const root = folder();
    const version = (name) => {
      if (scripts[name])
        withDatabase(`${root}/${name}`, (db) => {
          db.exec(scripts[name]);
          for (const end of ['', '-wal']) fs.copyFileSync(`${root}/${name}${end}`, `${root}/${name}.db${end}`);
        });
      return (end) => `${root}/${name}.db${end}`;
    };
    const versions = { start: version('start'), earlier: version('stored'), later: version('own') };
    const path = mergeDatabases(folder(), versions, (work) => work(), true);
    const rows = (db) => queries.map((query) => db.all(query).map((row) => Object.values(row).join(':')));
    return path && withDatabase(path, rows);
  }

  const start = `CREATE TABLE threads (id TEXT PRIMARY KEY, pinned DEFAULT 0, section);
    CREATE TABLE logs (id INTEGER PRIMARY KEY AUTOINCREMENT, text);
    CREATE TRIGGER noted AFTER INSERT ON threads BEGIN INSERT INTO logs (text) VALUES (new.id); END;
    INSERT INTO threads (id) VALUES ('a'), ('b');`;
  const queries = [
    'SELECT * FROM threads ORDER BY id',
    'SELECT text FROM logs ORDER BY text',
    'PRAGMA integrity_check',
  ];

  it('has the rows and columns that each changed in a database, and runs no trigger', () => {
    const stored = `${start} UPDATE threads SET pinned = 1 WHERE id = 'a'; INSERT INTO threads (id) VALUES ('c')`;
    const own = `${start} UPDATE threads SET section = 'tea'; DELETE FROM threads WHERE id = 'b';
      INSERT INTO threads (id) VALUES ('d')`;
    const triggers = "SELECT name FROM sqlite_schema WHERE type = 'trigger'";
    expect(merged({ start, stored, own }, [...queries, triggers])).to.eql([
      ['a:1:tea', 'c:0:', 'd:0:'],
      ['a', 'b', 'c', 'd'],
      ['ok'],
      ['noted'],
    ]);
  });

  for (const wider of ['neither', 'stored', 'own']) {
    it(`lets the later change to a row win, when ${wider} has added a table`, () => {
      const begin = `${start} INSERT INTO threads (id) VALUES ('c'), ('d');`;
      const edit = (name, sql) => `${begin} ${sql}; ${wider === name ? 'CREATE TABLE more (x)' : ''}`;
      const change = (gone, edited, text) => `DELETE FROM threads WHERE id = '${gone}';
        INSERT INTO threads (id) VALUES ('e'); UPDATE threads SET section = '${text}' WHERE id IN ('a', 'e', '${edited}')`;
      const stored = edit(
        'stored',
        `${change('b', 'c', 'old')}; UPDATE threads SET pinned = 1 WHERE id = 'a';
        DELETE FROM threads WHERE id = 'd'`,
      );
      const own = edit('own', change('c', 'b', 'new'));
      expect(merged({ start: begin, stored, own }, [queries[0]])).to.eql([['a:1:new', 'b:0:new', 'e:0:new']]);
    });
  }

  it('gives up on a database whose rows swell as they are copied', () => {
    const stored = 'CREATE TABLE t (id TEXT PRIMARY KEY, more DEFAULT (zeroblob(1000000)))';
    const own = "CREATE TABLE t (id TEXT PRIMARY KEY); INSERT INTO t VALUES ('a'), ('b'), ('c')";
    expect(merged({ stored, own }, [])).to.equal(undefined);
  });

  it('merges a database that both made, and one to which a newer program has added a column', () => {
    const stored = `${start} INSERT INTO threads (id) VALUES ('c')`;
    const own = `${start} ALTER TABLE threads ADD name DEFAULT 'x'; INSERT INTO threads (id) VALUES ('d')`;
    for (const scripts of [
      { stored, own },
      { start, stored, own },
    ]) {
      expect(merged(scripts, queries)).to.eql([['a:0::x', 'b:0::x', 'c:0::x', 'd:0::x'], ['a', 'b', 'c', 'd'], ['ok']]);
    }
  });
});
