/** A conversation's messages, each known by the hash of itself and all before it. A hash is made when first needed. */
export class Chain {
  private readonly messages: string[];
  /** The seed, and then one for each message so far. */
  private readonly hashes: string[];

  /** A call mostly goes on from the one before, and comparing text with `earlier` is quicker than hashing it again. */
  constructor(seed: string, messages: string[], earlier: Chain | undefined) {
    this.messages = messages;
    let same = 0;
    if (earlier?.hashes[0] === seed) while (same < messages.length && messages[same] === earlier.messages[same]) same++;
    this.hashes = [seed, ...(earlier?.hashes.slice(1, same + 1) ?? [])];
  }

  get chars(): number {
    return this.messages.reduce((sum, message) => sum + message.length, 0);
  }

  hashAt(index: number): string {
    const { hashes, messages } = this;
    const { createHash } = process.getBuiltinModule('node:crypto');
    for (let at = hashes.length - 1; at <= index; at++) {
      const hash = createHash('sha256').update(hashes[at] as string);
      hashes.push(hash.update(messages[at] as string).digest('base64'));
    }
    return hashes[index + 1] as string;
  }
}
