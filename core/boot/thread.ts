// The program of the core's threads. Each thread can do every job, so a task's start warms the one that its end needs.

import { checkAndOutline } from '../brokers/check-fields.ts';
import * as fileJobs from '../files/jobs.ts';
import * as proofJobs from '../proofs/jobs.ts';
import * as descriptorJobs from '../sandbox/descriptor-jobs.ts';
import * as sandboxJobs from '../sandbox/jobs.ts';
import * as stateJobs from '../state/jobs.ts';
import { serveJobs } from '../system/job.ts';
import { parseLargeMembers } from '../system/json/jobs.ts';
import { readTail } from '../tasks/jobs.ts';
import * as vaultJobs from '../vault/jobs.ts';

serveJobs({
  movable: { ...fileJobs, ...sandboxJobs, ...vaultJobs },
  staying: {
    ...descriptorJobs,
    ...stateJobs,
    checkAndOutline,
    parseLargeMembers,
    ...proofJobs,
    readTail,
  },
});
