import type { Task } from '../../../../shared/events.ts';
import { hasRole, type Me, type Role, type Who } from '../../../../shared/people.ts';
import { pulse } from './pulse.ts';
import { useStore } from './store.ts';

/** Which controls to offer the person who is signed in. The core still checks every request. */
export interface Viewer {
  /** Undefined until the core has answered. Until then, they may do nothing. */
  me?: Me;
  has(role: Role): boolean;
  /** Whether they may cancel, keep and undo this task. */
  controls(task: Pick<Task, 'who'> | undefined): boolean;
}

export function useViewer(): Viewer {
  const { me } = useStore(pulse);
  const has = (role: Role): boolean => hasRole(me?.roles ?? [], role);
  return { me, has, controls: (task) => has('admin') || (has('launcher') && task?.who?.asked === me?.name) };
}

/** The name behind an event or a task, such as `ann` or `bob (via ann)`. It is untrusted text. */
export function nameOf(who: Who | undefined): string | undefined {
  const name = who?.asked ?? who?.approver ?? who?.by ?? who?.trigger;
  return who?.via ? `${name} (via ${who.via})` : name;
}
