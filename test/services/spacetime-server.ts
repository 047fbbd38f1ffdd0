// A stand-in for a SpacetimeDB server, written from its HTTP documentation and the routes in its source. The module in
// deploy/spacetime and the makers' library are the real ones: this file supplies the HTTP route and the tables below them.
import { createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { runInNewContext } from 'node:vm';
import { buildSync } from 'esbuild';
import { AlgebraicType, BinaryReader, BinaryWriter } from 'spacetimedb';
import { listen } from '../core/apps/listen.ts';

const BODY_BYTES = 2 * 1024 * 1024;
const [{ text: BUNDLE }] = buildSync({
  entryPoints: [fileURLToPath(new URL('../../deploy/spacetime/src/index.ts', import.meta.url))],
  bundle: true,
  format: 'cjs',
  target: 'node20',
  external: ['spacetime:sys*'],
  write: false,
}).outputFiles;
/** The library uses this method, which Node 20 lacks. */
const IS_SUBSET =
  'Set.prototype.isSubsetOf ??= function (other) { return [...this].every((each) => other.has(each)); };';

export const identityOf = (token) => createHash('sha256').update(token).digest('hex');
const senderOf = (token) => BigInt(`0x${identityOf(token)}`);

/** Reads JSON as strictly as the server does: no missing or unknown member, no other type, no lone surrogate. */
function decode(type, json, typespace) {
  const { tag, value } = type;
  if (tag === 'Ref') return decode(typespace.types[value], json, typespace);
  if (tag === 'String' && typeof json === 'string' && json.isWellFormed()) return json;
  if (tag === 'F64' && typeof json === 'number') return json;
  if (tag === 'I64' && Number.isInteger(json)) return BigInt(json);
  if (tag === 'Array' && Array.isArray(json)) return json.map((each) => decode(value, each, typespace));
  if (tag !== 'Product' || Object.keys(json).length !== value.elements.length) throw new Error(`expected ${tag}`);
  const members = value.elements.map(({ name, algebraicType }, at) => [
    name,
    decode(algebraicType, json[Array.isArray(json) ? at : name], typespace),
  ]);
  return Object.fromEntries(members);
}

export class SpacetimeServer {
  /** By table, each row's bytes by its key. Every table's key is its first column, a string. */
  tables = new Map();
  /** May answer a request in the server's place, with `[status, text]`. */
  intercept = undefined;

  constructor() {
    const module = { exports: {} };
    const sys = this.systemCalls();
    runInNewContext(IS_SUBSET + BUNDLE, { module, require: () => sys, TextEncoder, TextDecoder });
    this.schema = module.exports.default;
    this.hooks = this.schema[sys.moduleHooks](module.exports);
    this.clear();
  }

  async start() {
    const { url, close } = await listen(async (request, response) => {
      const body = await buffer(request);
      const [status, text] = (await this.intercept?.(body)) ?? this.answer(request, body);
      response.writeHead(status).end(text);
    });
    return Object.assign(this, { url, close });
  }

  /** As `spacetime publish --delete-data`. */
  clear() {
    this.tables = new Map(this.schema.moduleDef.tables.map(({ sourceName }) => [sourceName, new Map()]));
    this.call('owner', 'init', []);
  }

  backup() {
    return new Map([...this.tables].map(([name, rows]) => [name, new Map(rows)]));
  }

  rows(table) {
    const { typespace, moduleDef } = this.schema;
    const type = typespace.types[moduleDef.tables.find(({ sourceName }) => sourceName === table).productTypeRef];
    const read = AlgebraicType.makeDeserializer(type, typespace);
    return [...this.tables.get(table).values()].map((bytes) => read(new BinaryReader(bytes)));
  }

  /** The query that a view gives this caller. */
  view(token, name) {
    const id = this.schema.moduleDef.views.findIndex(({ sourceName }) => sourceName === name);
    const reader = new BinaryReader(this.hooks.__call_view__(id, senderOf(token), new Uint8Array()).data);
    // The first byte says that a query follows, and not rows.
    return reader.readU8() === 1 && reader.readString();
  }

  /** Runs a reducer as one transaction. */
  call(token, name, args) {
    const { typespace, moduleDef } = this.schema;
    const id = moduleDef.reducers.findIndex(({ sourceName }) => sourceName === name);
    if (id < 0) return [404, 'no such reducer'];
    const type = { tag: 'Product', value: moduleDef.reducers[id].params };
    const writer = new BinaryWriter(1024);
    try {
      AlgebraicType.makeSerializer(type, typespace)(writer, decode(type, args, typespace));
    } catch (error) {
      return [400, `invalid arguments for reducer ${name}: ${error.message}`];
    }
    const before = this.backup();
    try {
      this.hooks.__call_reducer__(id, senderOf(token), 0n, 0n, new DataView(writer.getBuffer().slice().buffer));
      return [200, ''];
    } catch (error) {
      this.tables = before;
      return [530, error.message];
    }
  }

  answer({ method, url, headers }, body) {
    const [, database, reducer] = /^\/v1\/database\/([^/]+)\/call\/(\w+)$/.exec(url) ?? [];
    if (method !== 'POST' || database !== 'boxlog') return [404, 'No such database.'];
    if (headers['content-type'] !== 'application/json') return [415, 'Expected JSON.'];
    if (body.length > BODY_BYTES) return [413, 'length limit exceeded'];
    return this.call(headers.authorization.replace(/^Bearer /, ''), reducer, JSON.parse(body));
  }

  systemCalls() {
    const keyIn = (bytes) => new BinaryReader(new Uint8Array(bytes)).readString();
    const put = (table, bytes, length, mustExist) => {
      const rows = this.tables.get(table);
      if (rows.has(keyIn(bytes)) !== mustExist) throw new Error(mustExist ? 'no such row' : 'duplicate key');
      rows.set(keyIn(bytes), new Uint8Array(bytes.slice(0, length)));
    };
    return {
      moduleHooks: Symbol('hooks'),
      table_id_from_name: (name) => name,
      index_id_from_name: (name) => name.split('_')[0],
      datastore_insert_bsatn: (table, bytes, length) => put(table, bytes, length, false),
      datastore_update_bsatn: (table, _index, bytes, length) => put(table, bytes, length, true),
      datastore_delete_by_index_scan_point_bsatn: (table, key) => Number(this.tables.get(table).delete(keyIn(key))),
      datastore_index_scan_point_bsatn: (table, key) => this.tables.get(table).get(keyIn(key)) ?? new Uint8Array(),
      row_iter_bsatn_advance(row, into) {
        new Uint8Array(into).set(row);
        return -row.length;
      },
      row_iter_bsatn_close() {},
    };
  }
}
