import type { AllParts } from '../parts.ts';
import type { Route } from '../route.ts';
import { approvalRoutes } from './approvals.ts';
import { everydayRoutes } from './everyday.ts';
import { fileRoutes } from './files.ts';
import { historyRoutes } from './history.ts';
import { logRoutes } from './log.ts';
import { peopleRoutes } from './people.ts';
import { proofRoutes } from './proofs.ts';
import { reviewRoutes } from './review.ts';
import { setupRoutes } from './setup.ts';
import { signInRoutes } from './sign-in.ts';
import { statusRoutes } from './status.ts';
import { storyRoutes } from './story.ts';
import { taskRoutes } from './tasks.ts';

export function adminRoutes(box: AllParts): Route[] {
  return [
    statusRoutes,
    taskRoutes,
    fileRoutes,
    reviewRoutes,
    storyRoutes,
    logRoutes,
    historyRoutes,
    approvalRoutes,
    setupRoutes,
    signInRoutes,
    peopleRoutes,
    proofRoutes,
    everydayRoutes,
  ].flatMap((routes) => routes(box));
}
