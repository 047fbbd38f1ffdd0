import { describeBothSides } from '../../../core/files/both-sides.ts';

describeBothSides({ seed: Number(process.env.SEED ?? 14), numRuns: Number(process.env.RUNS ?? 12) });
