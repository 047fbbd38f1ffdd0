// Merges two edits of an SQLite database. A task wrote these files, so they are opened only as copies, by an SQLite in
// WebAssembly that opens files as the user nobody, and none of their triggers runs.
import * as fs from 'node:fs';
import { createRequire } from 'node:module';
import type * as Sqlite from 'node-sqlite3-wasm';
import { MIB } from '../../shared/limits.ts';
import { openName, sameContent } from '../files/content.ts';
import { copyContent } from '../files/copy.ts';
import { asOwner } from '../files/owner.ts';
import { using } from '../system/files.ts';
import { spareBytes } from '../system/space.ts';

/** By how much the merged file may be larger than its three versions together. */
const SPARE_BYTES = MIB;
const NOBODY = { uid: 65534, gid: 65534 };

/** Each gives the path of a database's own file for '', and of its log for '-wal'. */
export type Versions = Record<'start' | 'earlier' | 'later', (end: string) => string | Buffer>;
type InTime = (work: () => string | undefined) => string | undefined;

const quoted = (name: unknown) => `"${String(name).replaceAll('"', '""')}"`;

function columnsOf(db: Sqlite.Database, schema: string, table: string) {
  const columns = db.all('SELECT name, pk FROM pragma_table_info(?, ?)', [table, schema]);
  return {
    all: columns.map(({ name }) => quoted(name)),
    key: columns.flatMap(({ name, pk }) => (pk ? quoted(name) : [])),
  };
}

/** Does to the table in `main` what was done to get from `start` to `other`. Where both did something, the later wins. */
function mergeTable(db: Sqlite.Database, name: string, isCounted: boolean, isOtherLater: boolean): void {
  const [table, { all, key: declared }] = [quoted(name), columnsOf(db, 'other', name)];
  const key = declared.length > 0 ? declared : ['rowid'];
  const values = all.filter((column) => !key.includes(column));
  const old = columnsOf(db, 'start', name).all;
  const start = old.length > 0 ? `start.${table}` : `(SELECT ${key.map((one) => `NULL AS ${one}`)} WHERE 0)`;
  const same = (one: string, other: string, columns = key) =>
    columns.map((column) => `${one}.${column} IS ${other}.${column}`).join(' AND ');
  const isAsWas = (column: string, row = 'o') => `${row}.${column} IS ${old.includes(column) ? `s.${column}` : 'NULL'}`;
  const isTaken = (column: string) => `NOT ${isAsWas(column)}${isOtherLater ? '' : ` AND ${isAsWas(column, 'm')}`}`;
  const isUnchanged = (row: string, columns: string[]) =>
    `EXISTS (SELECT 1 FROM ${start} AS s WHERE ${same('s', row, [...key, ...columns.filter((one) => old.includes(one))])})`;
  // Where SQLite numbers the rows, two tasks' new rows have the same numbers. So they are inserted without them.
  const isNumbered = isCounted || declared.length === 0;
  const lacks = (rows: string, of: string) => `NOT EXISTS (SELECT 1 FROM ${rows} AS x WHERE ${same('x', of)})`;

  if (old.length > 0) {
    const mayGo = isUnchanged('m', isOtherLater ? [] : columnsOf(db, 'main', name).all);
    db.run(`DELETE FROM main.${table} AS m WHERE ${mayGo} AND ${lacks(`other.${table}`, 'm')}`);
  }
  if (values.length > 0) {
    db.run(`UPDATE OR REPLACE main.${table} AS m
      SET ${values.map((column) => `${column} = iif(${isTaken(column)}, o.${column}, m.${column})`)}
      FROM other.${table} AS o ${isNumbered ? '' : 'LEFT'} JOIN ${start} AS s ON ${same('s', 'o')}
      WHERE ${same('m', 'o')} AND (${values.map(isTaken).join(' OR ')})`);
  }
  const columns = isNumbered ? values : all;
  const isMissing = isNumbered
    ? `(${columns}) NOT IN (SELECT ${columns} FROM main.${table})`
    : lacks(`main.${table}`, 'o');
  const comesBack = isOtherLater ? `${lacks(`main.${table}`, 'o')} AND NOT ${isUnchanged('o', values)}` : '0';
  db.run(`INSERT OR REPLACE INTO main.${table} (${columns}) SELECT ${columns} FROM other.${table} AS o
    WHERE (${lacks(start, 'o')} OR ${comesBack}) AND (${isMissing}) IS NOT 0`);
}

function mergeInto(db: Sqlite.Database, isOtherLater: boolean): void {
  db.exec(`BEGIN; PRAGMA writable_schema = ON;
    CREATE TEMP TABLE triggers AS SELECT * FROM main.sqlite_schema WHERE type = 'trigger';
    DELETE FROM main.sqlite_schema WHERE type = 'trigger'; COMMIT; PRAGMA writable_schema = RESET; BEGIN`);
  const tables = db.all("SELECT name, sql FROM other.sqlite_schema WHERE type = 'table'");
  for (const { name, sql } of tables) {
    const isCounted = /\bAUTOINCREMENT\b/i.test(String(sql));
    if (!String(name).startsWith('sqlite_')) mergeTable(db, String(name), isCounted, isOtherLater);
  }
  db.exec('PRAGMA writable_schema = ON; INSERT INTO main.sqlite_schema SELECT * FROM temp.triggers; COMMIT');
}

/** Returns the name of the merged file in the folder, which holds the three versions. */
function mergeCopies(
  { Database }: typeof Sqlite,
  folder: string,
  mostBytes: number,
  isByRow: boolean,
): string | undefined {
  const open = <T>(name: string, use: (db: Sqlite.Database) => T): T => {
    const db = new Database(`${folder}/${name}`);
    try {
      // Without shared memory, a write-ahead log can be read only under this lock.
      db.exec(`PRAGMA locking_mode = EXCLUSIVE; PRAGMA foreign_keys = OFF; PRAGMA trusted_schema = OFF;
        PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY`);
      return use(db);
    } finally {
      db.close();
    }
  };
  // Merely reading a database makes files beside it, and may move its log into it. So they are compared after that move.
  for (const name of ['start', 'earlier', 'later']) open(name, (db) => db.exec('PRAGMA wal_checkpoint(TRUNCATE)'));
  const read = <T>(name: string, use: (fd: number) => T) => using(fs.openSync(`${folder}/${name}`, 'r'), use);
  const isAsStart = (name: string) => read(name, (one) => read('start', (start) => sameContent(one, start)));
  if (isAsStart('later')) return 'earlier';
  if (isAsStart('earlier')) return 'later';
  if (!isByRow) return undefined;
  const width = (db: Sqlite.Database) =>
    Number(db.get("SELECT count(*) AS n FROM sqlite_schema s, pragma_table_info(s.name) WHERE s.type = 'table'")?.n);
  const hasVirtual = (db: Sqlite.Database) =>
    db.get("SELECT 1 FROM sqlite_schema WHERE type = 'table' AND rootpage = 0");
  // A virtual table keeps its data in other tables, whose rows cannot be merged one by one.
  if (open('later', hasVirtual) || open('earlier', hasVirtual)) return undefined;
  // A newer version of the program may have added tables and columns to one of the two.
  const [target, other] = open('later', width) > open('earlier', width) ? ['later', 'earlier'] : ['earlier', 'later'];
  open(target, (db) => {
    db.exec(`PRAGMA max_page_count = ${Math.ceil(mostBytes / Number(db.get('PRAGMA page_size')?.page_size))}`);
    db.run('ATTACH ? AS start', `${folder}/start`);
    db.run('ATTACH ? AS other', `${folder}/${other}`);
    mergeInto(db, other === 'later');
    db.exec('PRAGMA main.wal_checkpoint(TRUNCATE)');
  });
  return target;
}

/**
 * Returns the path of the merged file, or undefined if the two cannot be merged. `folder` is empty, and lies in one that
 * only the box can enter. `inTime` runs the part whose length a task decides. Unless `isByRow`, one of the two must have
 * only been read.
 */
export function mergeDatabases(
  folder: string,
  versions: Versions,
  inTime: InTime,
  isByRow: boolean,
): string | undefined {
  const parts = Object.entries(versions).flatMap(([name, version]) =>
    ['', '-wal', '-journal'].flatMap((end) => {
      const stats = fs.lstatSync(version(end), { throwIfNoEntry: false });
      return stats?.isFile() && stats.size > 0 ? { name: name + end, from: version(end), size: stats.size } : [];
    }),
  );
  // A default or an index can make rows grow without end as they are copied.
  const mostBytes = parts.reduce((sum, { size }) => sum + size, SPARE_BYTES);
  const hasJournal = parts.some(({ name }) => name.endsWith('-journal'));
  // There has to be room for the copies, the merged file and its log.
  if (hasJournal || 3 * mostBytes > spareBytes(folder)) return undefined;
  fs.chmodSync(folder, 0o777);
  for (const { name, from } of parts) {
    using(fs.openSync(`${folder}/${name}`, 'wx'), (to) => {
      using(openName(Buffer.from(from)), (source) => copyContent(source, to));
      fs.fchmodSync(to, 0o666);
    });
  }
  const sqlite = createRequire(import.meta.url)('node-sqlite3-wasm');
  const merge = (fd: number) =>
    asOwner(NOBODY, () => inTime(() => mergeCopies(sqlite, `/proc/self/fd/${fd}`, mostBytes, isByRow)));
  try {
    const merged = using(fs.openSync(folder, 'r'), merge);
    return merged && `${folder}/${merged}`;
  } catch (error) {
    if (error instanceof sqlite.SQLite3Error) return undefined;
    throw error;
  }
}
