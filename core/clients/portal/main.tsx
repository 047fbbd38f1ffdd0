import { render } from 'preact';
import { App } from './app.tsx';
import { watchBox } from './data/pulse.ts';
import { watchRoute } from './data/route.ts';
import { watchForLinks } from './data/session.ts';
import { keepFocusNear, keepPlaceOnBack } from './parts/keep-place.ts';
import { applyTheme } from './views/sidebar.tsx';

applyTheme();
watchForLinks();
// First, so that it reads the window's place before the next page is drawn.
keepPlaceOnBack();
watchRoute();
keepFocusNear();
void watchBox();
render(<App />, document.getElementById('root') as HTMLElement);
