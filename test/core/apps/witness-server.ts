// A witness as c2sp.org/tlog-witness and tlog-cosignature describe one. It uses none of the product's code.
import { createPublicKey, generateKeyPairSync, sign, verify } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { isConsistent, rootOf, sha } from '../proofs/rfc6962.ts';

type Answer = [status: number, body?: string];

export class MockWitness {
  readonly name: string;
  readonly key: string;
  /** The status of each answer to add-checkpoint. */
  readonly statuses: number[] = [];
  /** The verifier key of each origin that it knows. */
  readonly logs = new Map<string, string>();
  readonly latest = new Map<string, { size: number; root: string; checkpoint: string }>();
  servesMonitors = false;
  /** Changes a cosignature line on its way out. */
  garble = (line: string) => line;
  private readonly pair = generateKeyPairSync('ed25519');
  private readonly id: Buffer;
  private readonly server = createServer(async (request, response) => {
    const isAdd = request.method === 'POST' && request.url === '/prefix/add-checkpoint';
    const [status, body] = isAdd ? this.add(await text(request)) : this.monitor(request.url);
    if (isAdd) this.statuses.push(status);
    response.writeHead(status, { 'content-type': status === 409 ? 'text/x.tlog.size' : 'text/plain' }).end(body);
  });

  constructor(name: string) {
    this.name = name;
    const bytes = Buffer.concat([
      Buffer.of(4),
      this.pair.publicKey.export({ format: 'der', type: 'spki' }).subarray(-32),
    ]);
    this.id = sha(`${name}\n`, bytes).subarray(0, 4);
    this.key = `${name}+${this.id.toString('hex')}+${bytes.toString('base64')}`;
  }

  /** Resolves to its entry in WITNESSES. */
  async listen(): Promise<string> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    return `${this.key} http://127.0.0.1:${(this.server.address() as AddressInfo).port}/prefix/`;
  }

  close(): void {
    this.server.close().closeAllConnections();
  }

  private monitor(url: string | undefined): Answer {
    const found = [...this.latest].find(([origin]) => url === `/prefix/${sha(origin).toString('hex')}/checkpoint`);
    return found && this.servesMonitors ? [200, found[1].checkpoint] : [404];
  }

  private add(body: string): Answer {
    const form =
      /^old (0|[1-9]\d*)\n((?:\S{44}\n){0,63})\n(((.+)\n(0|[1-9]\d*)\n(\S{44})\n)\n((?:— \S+ \S+\n)+))$/.exec(body);
    if (!form) return [400];
    const [, old, proof, checkpoint, note, origin, size, root, signatures] = form as unknown as string[];
    const trusted = this.logs.get(origin);
    if (!trusted) return [404];
    if (!isSigned(note, signatures, trusted)) return [403];
    if (Number(old) > Number(size)) return [400];
    const latest = this.latest.get(origin) ?? { size: 0, root: rootOf([]) };
    if (Number(old) !== latest.size) return [409, `${latest.size}\n`];
    if (!isConsistent(latest, { size: Number(size), root }, proof.split('\n').slice(0, -1))) return [422];
    const time = Buffer.alloc(8);
    time.writeBigUInt64BE(1_800_000_000n);
    const signature = sign(null, Buffer.from(`cosignature/v1\ntime 1800000000\n${note}`), this.pair.privateKey);
    const line = `— ${this.name} ${Buffer.concat([this.id, time, signature]).toString('base64')}\n`;
    this.latest.set(origin, { size: Number(size), root, checkpoint: checkpoint + line });
    return [200, `— ${this.name} ${Buffer.alloc(2432, 7).toString('base64')}\n${this.garble(line)}`];
  }
}

function isSigned(note: string, signatures: string, trusted: string): boolean {
  const [, name, id, encoded] = /^([^+]+)\+(\w{8})\+(.+)$/.exec(trusted) as unknown as string[];
  const x = Buffer.from(encoded, 'base64').subarray(1).toString('base64url');
  const key = createPublicKey({ format: 'jwk', key: { kty: 'OKP', crv: 'Ed25519', x } });
  return signatures.split('\n').some((line) => {
    const bytes = Buffer.from(line.split(' ')[2] ?? '', 'base64');
    return (
      line.startsWith(`— ${name} `) &&
      bytes.toString('hex', 0, 4) === id &&
      verify(null, Buffer.from(note), key, bytes.subarray(4))
    );
  });
}
