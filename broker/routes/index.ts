import { traces } from '../otel/index.ts';
import type { Route } from '../session.ts';
import { ask, call } from './calls.ts';
import { cost, reportCall, reportResult, step, steps } from './events.ts';
import { quota, task, tools } from './reads.ts';
import { stream } from './stream.ts';

export const ROUTES: Route[] = [
  step,
  steps,
  stream,
  cost,
  call,
  ask,
  reportCall,
  reportResult,
  traces,
  task,
  quota,
  tools,
];
