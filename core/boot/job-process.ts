// The program of a process that does one large job for the core.
import { serveOneJob } from '../system/job-process.ts';
import { startThread } from '../system/threads.ts';

serveOneJob(startThread());
