// Merges two edits of an SQLite database, row by row. A task wrote these files, so they are opened only as copies, by
// an SQLite in WebAssembly, for a bounded time, and none of their triggers runs.
import * as fs from 'node:fs';
import { createRequire } from 'node:module';
import { runInNewContext } from 'node:vm';
import type * as Sqlite from 'node-sqlite3-wasm';
import { codeOf } from '../../shared/errors.ts';
import { copyContent } from '../files/copy.ts';
import { ifPresent, using } from '../system/files.ts';

const MERGE_MS = 30_000;

/** Gives the path of a database's own file for '', and of its log for '-wal'. */
export type Version = (end: string) => string | Buffer;

const quoted = (name: unknown) => `"${String(name).replaceAll('"', '""')}"`;

function columnsOf(db: Sqlite.Database, schema: string, table: string) {
  const columns = db.all('SELECT name, pk FROM pragma_table_info(?, ?)', [table, schema]);
  return {
    all: columns.map(({ name }) => quoted(name)),
    key: columns.flatMap(({ name, pk }) => (pk ? quoted(name) : [])),
  };
}

/** Does to the table in `main` what was done to get from `start` to `other`. */
function mergeTable(db: Sqlite.Database, name: string, isCounted: boolean): void {
  const [table, { all, key: declared }] = [quoted(name), columnsOf(db, 'other', name)];
  const key = declared.length > 0 ? declared : ['rowid'];
  const values = all.filter((column) => !key.includes(column));
  const old = columnsOf(db, 'start', name).all;
  const start = old.length > 0 ? `start.${table}` : `(SELECT ${key.map((one) => `NULL AS ${one}`)} WHERE 0)`;
  const same = (one: string, other: string, columns = key) =>
    columns.map((column) => `${one}.${column} IS ${other}.${column}`).join(' AND ');
  const isAsWas = (column: string) => `o.${column} IS ${old.includes(column) ? `s.${column}` : 'NULL'}`;
  // Where rows are numbered as they come, the new ones of two tasks have the same numbers, and get others.
  const isNumbered = isCounted || declared.length === 0;
  const lacks = (rows: string, of: string) => `NOT EXISTS (SELECT 1 FROM ${rows} AS x WHERE ${same('x', of)})`;

  if (old.length > 0) {
    db.run(`DELETE FROM main.${table} AS m WHERE NOT ${lacks(start, 'm')} AND ${lacks(`other.${table}`, 'm')}`);
  }
  if (values.length > 0) {
    db.run(`UPDATE OR REPLACE main.${table} AS m
      SET ${values.map((column) => `${column} = iif(${isAsWas(column)}, m.${column}, o.${column})`)}
      FROM other.${table} AS o ${isNumbered ? '' : 'LEFT'} JOIN ${start} AS s ON ${same('s', 'o')}
      WHERE ${same('m', 'o')} AND NOT (${values.map(isAsWas).join(' AND ')})`);
  }
  const columns = isNumbered ? values : all;
  const isMissing = isNumbered
    ? `(${columns}) NOT IN (SELECT ${columns} FROM main.${table})`
    : lacks(`main.${table}`, 'o');
  db.run(`INSERT OR REPLACE INTO main.${table} (${columns})
    SELECT ${columns} FROM other.${table} AS o WHERE ${lacks(start, 'o')} AND (${isMissing}) IS NOT 0`);
}

function mergeInto(db: Sqlite.Database): void {
  db.exec(`BEGIN; PRAGMA writable_schema = ON;
    CREATE TEMP TABLE triggers AS SELECT * FROM main.sqlite_schema WHERE type = 'trigger';
    DELETE FROM main.sqlite_schema WHERE type = 'trigger'; COMMIT; PRAGMA writable_schema = RESET; BEGIN`);
  const tables = db.all("SELECT name, sql FROM other.sqlite_schema WHERE type = 'table'");
  for (const { name, sql } of tables) {
    if (!String(name).startsWith('sqlite_')) mergeTable(db, String(name), /\bAUTOINCREMENT\b/i.test(String(sql)));
  }
  db.exec('PRAGMA writable_schema = ON; INSERT INTO main.sqlite_schema SELECT * FROM temp.triggers; COMMIT');
}

/** Returns the path of the merged file in the empty `folder`, or undefined if the two cannot be merged. */
export function mergeDatabases(folder: string, versions: Record<'start' | 'stored' | 'own', Version>) {
  for (const [name, version] of Object.entries(versions)) {
    if (fs.lstatSync(version('-journal'), { throwIfNoEntry: false })?.size) return undefined;
    for (const end of ['', '-wal']) {
      const from = ifPresent(() => fs.openSync(version(end), fs.constants.O_NOFOLLOW));
      if (from === undefined) continue;
      using(from, () => using(fs.openSync(`${folder}/${name}${end}`, 'wx', 0o600), (to) => copyContent(from, to)));
    }
  }
  const { Database, SQLite3Error } = createRequire(import.meta.url)('node-sqlite3-wasm');
  const open = <T>(name: string, use: (db: Sqlite.Database) => T): T => {
    const db: Sqlite.Database = new Database(`${folder}/${name}`);
    try {
      // Without shared memory, a write-ahead log can be read only under this lock.
      db.exec(`PRAGMA locking_mode = EXCLUSIVE; PRAGMA foreign_keys = OFF; PRAGMA trusted_schema = OFF;
        PRAGMA synchronous = OFF`);
      return use(db);
    } finally {
      db.close();
    }
  };
  const width = (db: Sqlite.Database) =>
    Number(db.get("SELECT count(*) AS n FROM sqlite_schema s, pragma_table_info(s.name) WHERE s.type = 'table'")?.n);
  const hasVirtual = (db: Sqlite.Database) =>
    db.get("SELECT 1 FROM sqlite_schema WHERE type = 'table' AND rootpage = 0");
  const merge = () => {
    // The rows that stand behind a virtual table make sense only together.
    if (open('own', hasVirtual) || open('stored', hasVirtual)) return undefined;
    // A newer version of the program may have added tables and columns to one of the two.
    const [target, other] = open('own', width) > open('stored', width) ? ['own', 'stored'] : ['stored', 'own'];
    open(target, (db) => {
      db.run('ATTACH ? AS start', `${folder}/start`);
      db.run('ATTACH ? AS other', `${folder}/${other}`);
      mergeInto(db);
      db.exec('PRAGMA main.wal_checkpoint(TRUNCATE)');
    });
    return `${folder}/${target}`;
  };
  try {
    return runInNewContext('merge()', { merge }, { timeout: MERGE_MS }) as string | undefined;
  } catch (error) {
    if (error instanceof SQLite3Error || codeOf(error) === 'ERR_SCRIPT_EXECUTION_TIMEOUT') return undefined;
    throw error;
  }
}
