import { describeBothSides } from '../../../core/files/both-sides.ts';
import { describeTasksEdits } from '../../../core/files/tasks-edits.ts';

const rounds = { seed: Number(process.env.SEED ?? 15), numRuns: Number(process.env.RUNS ?? 12) };

describeTasksEdits(rounds);
describeBothSides(rounds);
