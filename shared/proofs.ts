// Checkpoints and proofs, as the admin API and apps see them. Hashes are in base64.

export interface VerifierKey {
  /** The log's name in its checkpoints. The box takes a new one if the log goes back to an earlier state. */
  origin: string;
  /** What checks the signatures of that origin: `<origin>+<id>+<public key>`. */
  key: string;
}

export interface SignedCheckpoint extends VerifierKey {
  /** The signed note, in the C2SP format. */
  checkpoint: string;
  /** How many lines it covers. */
  size: number;
  root: string;
}

export interface InclusionProof {
  /** The line's place in the tree, from 0. */
  index: number;
  size: number;
  hashes: string[];
}

export interface ConsistencyProof {
  from: number;
  to: number;
  hashes: string[];
}

/** What an app can do with the box's checkpoints. */
export interface Checkpoints {
  /** How many lines a checkpoint would cover now. */
  size(): number;
  /** Signs every line that is on disk now. */
  sign(): Promise<SignedCheckpoint>;
  /** Shows that the first `to` lines begin with the first `from`. */
  consistency(from: number, to: number): Promise<ConsistencyProof>;
  /**
   * Shows the box a checkpoint that was kept elsewhere. If the box signed it and the log contradicts it, the log has
   * gone back: the box takes a new origin, and this resolves to true.
   */
  confront(checkpoint: string): Promise<boolean>;
}
