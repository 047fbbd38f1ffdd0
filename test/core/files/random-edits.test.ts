// A few quick rounds. test/slow has many more.
import { describeBothSides } from './both-sides.ts';
import { describeTasksEdits } from './tasks-edits.ts';

describeTasksEdits({ seed: 6, numRuns: 2 });
describeBothSides({ seed: 14, numRuns: 1 });
