import { render } from 'preact';
import { App } from './app.tsx';
import { watchBox } from './data/pulse.ts';
import { watchForLinks } from './data/session.ts';
import { applyTheme } from './views/sidebar.tsx';

applyTheme();
watchForLinks();
void watchBox();
render(<App />, document.getElementById('root') as HTMLElement);
