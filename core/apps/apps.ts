import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { AppInfo } from '../../shared/admin.ts';
import { messageOf, Refusal } from '../../shared/errors.ts';
import { Semaphore } from '../../shared/semaphore.ts';
import type { Upstream } from '../../shared/upstream.ts';
import type { Journal } from '../state/journal.ts';
import type { Settings } from '../system/settings.ts';
import type { Vault } from '../vault/vault.ts';
import { BUILT_IN, type LoadedApp, type LoadedTool, loadApp } from './load.ts';
import { builtInUpstreams } from './upstreams.ts';
import { declaredSecrets } from './vault-access.ts';

function partsOf({ app }: LoadedApp): Pick<AppInfo, 'tools' | 'readers' | 'upstreams'> {
  const names = (parts: { name: string }[] = []): string[] => parts.map(({ name }) => name);
  return { tools: names(app.tools), readers: names(app.logReaders), upstreams: names(app.upstreams) };
}

/** The apps that are loaded, and the tools and upstreams that they bring. */
export class Apps {
  /** By source: a built-in app's name, or a path. */
  readonly loaded = new Map<string, LoadedApp>();
  /** Called after an app is loaded or unloaded. */
  readonly listeners = new Set<() => void>();
  private tools = new Map<string, LoadedTool>();
  private readonly journal: Journal;
  private readonly vault: Vault;
  private readonly changing = new Semaphore(1);

  constructor(journal: Journal, vault: Vault) {
    this.journal = journal;
    this.vault = vault;
  }

  /** Rejects, naming the app, if any fails to load. */
  async loadAll({ home, apps }: Settings): Promise<void> {
    const own = readdirSync(home.apps).filter((file) => file.endsWith('.mjs') && !file.startsWith('.'));
    const enabled = [...this.journal.state.enabledApps].filter((name) => Object.hasOwn(BUILT_IN, name));
    for (const source of new Set([...enabled, ...apps, ...own.sort().map((file) => join(home.apps, file))])) {
      this.loaded.set(source, await this.loadBeside(source));
    }
    this.changed();
  }

  tool(name: string): LoadedTool | undefined {
    return this.tools.get(name);
  }

  upstream(name: string): Upstream | undefined {
    return this.upstreams().find((upstream) => upstream.name === name);
  }

  upstreamNames(): string[] {
    return this.upstreams().map(({ name }) => name);
  }

  list(): AppInfo[] {
    const off = Object.keys(BUILT_IN).filter((name) => !this.loaded.has(name));
    return [
      ...[...this.loaded].map(([source, loaded]) => ({
        name: loaded.app.name,
        builtIn: Object.hasOwn(BUILT_IN, source),
        enabled: true,
        ...partsOf(loaded),
      })),
      ...off.map((name) => ({ name, builtIn: true, enabled: false, tools: [], readers: [], upstreams: [] })),
    ];
  }

  /** Turns a built-in app on or off, at once and for later boots. */
  setEnabled(name: string, enabled: boolean, who?: object): Promise<void> {
    if (!Object.hasOwn(BUILT_IN, name)) {
      const known = Object.keys(BUILT_IN).join(', ');
      throw new Refusal(
        'not_found',
        `The built-in apps are ${known}. An app of your own runs while its file is in apps/.`,
      );
    }
    return this.changing.run(async () => {
      const loaded =
        enabled &&
        (this.loaded.get(name) ??
          (await this.loadBeside(name).catch((error) => Promise.reject(new Refusal('conflict', messageOf(error))))));
      if (this.journal.state.enabledApps.has(name) !== enabled) {
        await this.journal.write(undefined, [
          'note',
          { track: 'apps', data: { [enabled ? 'enabled' : 'disabled']: name }, ...(who && { who }) },
        ]);
      }
      if (loaded) this.loaded.set(name, loaded);
      else this.loaded.delete(name);
      this.changed();
    });
  }

  private upstreams(): Upstream[] {
    const own = [...this.loaded.values()].flatMap(({ app }) => app.upstreams ?? []);
    return [...builtInUpstreams(this.vault).filter(({ name }) => !own.some((each) => each.name === name)), ...own];
  }

  /** Loads an app whose names clash with none in use. Its secrets are hidden before any of its parts can run. */
  private async loadBeside(source: string): Promise<LoadedApp> {
    const loaded = await loadApp(source);
    const all = [...this.loaded.values(), loaded];
    const parts = all.map(partsOf);
    const kinds = {
      app: all.map(({ app }) => app.name),
      tool: parts.flatMap(({ tools }) => tools),
      'log reader': parts.flatMap(({ readers }) => readers),
      // An app's own `google` takes the place of the built-in one.
      upstream: ['anthropic', 'openai', ...parts.flatMap(({ upstreams }) => upstreams)],
    };
    for (const [kind, names] of Object.entries(kinds)) {
      const twice = names.find((name, index) => names.indexOf(name) !== index);
      if (twice) throw new Error(`The app ${source} failed to load: the ${kind} name ${twice} is already in use.`);
    }
    this.vault.declare(declaredSecrets(loaded.app));
    return loaded;
  }

  private changed(): void {
    const tools = [...this.loaded.values()].flatMap((loaded) => loaded.tools);
    this.tools = new Map(tools.map((tool) => [tool.definition.name, tool]));
    for (const listener of this.listeners) listener();
  }
}
