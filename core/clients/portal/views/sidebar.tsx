import { post, pulse } from '../data/pulse.ts';
import { signOut } from '../data/session.ts';
import { useStore } from '../data/store.ts';
import { useViewer } from '../data/viewer.ts';
import { formatNumber } from '../format.ts';
import { ActionButton } from '../parts/action.tsx';
import type { Tone } from '../parts/basics.tsx';
import { Icon, type IconName } from '../parts/icon.tsx';
import { Text } from '../parts/text.tsx';
import { isDiskFull } from './banners.tsx';

const THEME = 'boxlog.theme';

const SECTIONS: [section: string, name: string, icon: IconName][] = [
  ['', 'Overview', 'overview'],
  ['tasks', 'Tasks', 'tasks'],
  ['log', 'Log', 'log'],
  ['spend', 'Spend', 'cost'],
];

export function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? '';
}

/** Leaves the system's theme for the other one, or goes back to following the system. */
function switchTheme(): void {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  if ((localStorage.getItem(THEME) ?? system) !== system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, system === 'dark' ? 'light' : 'dark');
  applyTheme();
}

/** The worst that is true of the box. It stays in view, while the banner that explains it may scroll away. */
function useCondition(): [Tone, string] {
  const { status, isOffline } = useStore(pulse);
  if (isOffline) return ['bad', 'Offline'];
  if (!status) return ['plain', 'Connecting'];
  if (isDiskFull(status)) return ['bad', 'Disk full'];
  if (status.logProblem) return ['bad', 'No writes'];
  if (status.paused) return ['warn', 'Paused'];
  return status.chain.state === 'damaged' ? ['bad', 'Damaged'] : ['good', 'Live'];
}

export function Sidebar({ section, waiting }: { section: string; waiting: number }) {
  const { status } = useStore(pulse);
  const { me, has } = useViewer();
  const [tone, condition] = useCondition();
  return (
    <header class="sidebar">
      <div class="brand">
        <img src="icon.svg" alt="" width="24" height="24" />
        <strong>boxlog</strong>
        <span class={`badge state ${tone}`}>{condition}</span>
      </div>
      <nav aria-label="Sections">
        {SECTIONS.map(([path, name, icon]) => (
          <a key={path} href={`#/${path}`} aria-current={path === section ? 'page' : undefined}>
            <Icon name={icon} /> {name}
            {path === '' && waiting > 0 && (
              <span class="count warn" title="Approvals waiting">
                {formatNumber(waiting)}
              </span>
            )}
          </a>
        ))}
      </nav>
      <div class="controls">
        {/* Resuming is a button elsewhere, so that a hurried double click cannot undo the pause. */}
        {has('approver') && (
          <ActionButton kind="danger" isOff={status?.paused} act={() => post('pause')}>
            <Icon name="pause" /> Pause all
          </ActionButton>
        )}
        <div class="person">
          <strong class="clip">
            <Text>{me?.name}</Text>
          </strong>
          <span class="clip quiet">{me?.roles.join(', ')}</span>
        </div>
        <button
          type="button"
          class="button bare"
          title="Light or dark"
          aria-label="Light or dark"
          onClick={switchTheme}
        >
          <Icon name="theme" />
        </button>
        <button type="button" class="button bare" title="Sign out" aria-label="Sign out" onClick={() => signOut()}>
          <Icon name="leave" />
        </button>
      </div>
    </header>
  );
}
