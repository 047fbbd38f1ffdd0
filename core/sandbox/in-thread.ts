import { jobRunner } from '../system/threads.ts';
import type * as descriptorJobs from './descriptor-jobs.ts';
import type * as jobs from './jobs.ts';

export const inThread = jobRunner<typeof jobs & typeof descriptorJobs>();
