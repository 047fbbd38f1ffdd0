// The `.git` that a task sees. Whatever the owner's is, this is a plain repository that borrows the owner's objects.
import * as fs from 'node:fs';
import { LRUCache } from 'lru-cache';
import { sha256 } from '../../../shared/hash.ts';
import { KIB, MIB } from '../../../shared/limits.ts';
import { formatFirst } from '../../../shared/text.ts';
import { ifPresent } from '../../system/files.ts';
import { needMemory } from '../../system/job.ts';
import { type Location, listAt, statAt, textAt } from '../content.ts';
import { copy } from '../copy.ts';
import { configText, neededByBox, parseSettings, type Setting, shownToTask } from '../git/config.ts';
import { inOwners, objectsInside, type Parts, type Repository } from '../git/repository.ts';
import { asLines, currentBranch, type Git, inScratch, linesOf, type Reachable } from '../git/run.ts';
import type { Owner } from '../owner.ts';
import { below, type Entry, inside, type RawPath, stampOf, toRaw, toText } from '../tree.ts';
import { Draft } from './draft.ts';
import type { Hidden } from './hidden.ts';
import { patternsIn, RULES_BYTES } from './ignored.ts';
import type { LayerWriter } from './layer-writer.ts';
import { beginPinning, objectFolders } from './pinned.ts';

const CONFIG_BYTES = 16 * MIB;
export const STASH_LOG = { path: 'logs/refs/stash', bytes: 16 * MIB };
const NAMED_HIDDEN_FILES = 5;
/** The memory that the lists of a repository's files take. */
const TIMES_THE_INDEX = 8;
/** An index this large lists some hundreds of files, which makes it worth starting the helper thread. */
const HELPED_INDEX_BYTES = 64 * KIB;

/** What is copied as it stands. Logs other than the stash's are left out: they record commands, URLs and all. */
const FROM_COMMON = /^(hooks(\/(?!.*\.sample$).*)?|info(\/(exclude|attributes))?|shallow|logs(\/refs(\/stash)?)?)$/;
const FROM_OWN =
  /^(index|sharedindex\.\w+|(ORIG|MERGE|CHERRY_PICK|REVERT|REBASE)_HEAD|MERGE_(MSG|MODE)|(rebase-(merge|apply)|sequencer)(\/.*)?|info(\/sparse-checkout)?)$/;
/** What is read through git, and written anew. */
const READ = /^(HEAD|config|config\.worktree|packed-refs|(refs|reftable)(\/.*)?)$/;

/** What git made of each text. Starting it takes long, and a config changes far less often than the index does. */
const listedConfigs = new LRUCache<string, string>({
  maxSize: 256 * KIB,
  sizeCalculation: (listed, text) => listed.length + text.length,
});

export interface Showing {
  parts: Parts;
  /** The repository's top, and the base, in the tree. */
  path: RawPath;
  prefix: RawPath;
  owner: Owner;
  hidden: Hidden;
  /** Whether the task is confined, and so finds the owner's objects at another path. */
  confined: boolean;
}

/** The files below a folder whose paths, and whose folders' paths, fit the pattern. */
function filesIn(root: string, pattern: RegExp, reader: Owner, path = '', found = new Map<RawPath, string>()) {
  listAt({ root, path, reader }, (name, stats) => {
    if (!pattern.test(below(path, name))) return;
    if (stats.isDirectory()) filesIn(root, pattern, reader, below(path, name), found);
    else if (!name.endsWith('.lock')) found.set(below(path, name), stampOf(stats));
  });
  return found;
}

export function signatureOf({ parts, owner }: Showing): string {
  const { gitDir, commonDir } = parts;
  const either = (pattern: RegExp) => new RegExp(`${pattern.source}|${READ.source}`);
  const files = [...filesIn(commonDir, either(FROM_COMMON), owner), ...filesIn(gitDir, either(FROM_OWN), owner)];
  return sha256(JSON.stringify([parts, files, objectFolders(parts.objects, owner)]));
}

function readSettings({ parts, owner }: Showing, parent: string): Setting[] {
  const texts = [
    textAt({ root: parts.commonDir, path: 'config', reader: owner }, CONFIG_BYTES),
    textAt({ root: parts.gitDir, path: 'config.worktree', reader: owner }, CONFIG_BYTES),
  ];
  const list = ['config', '--file', '-', '--no-includes', '--list', '-z'];
  const input = texts.join('\n');
  const listed = listedConfigs.get(input) ?? inScratch({ parent, owner }, (git) => git(list, { input }));
  listedConfigs.set(input, listed);
  return parseSettings(listed);
}

/** HEAD as the files backend writes it. */
function readHead({ parts, owner }: Showing, parent: string, settings: Setting[]): string {
  // Not `trim`, which would cut the last byte of a branch whose name ends in a letter such as "à".
  const text = textAt({ root: parts.gitDir, path: 'HEAD', reader: owner }, MIB)?.split(/\r?\n/)[0] ?? '';
  if (text !== 'ref: refs/heads/.invalid') return text;
  // That text means that the real HEAD is in a reftable, of which each worktree has its own.
  const fill = (folder: string, reachable: Reachable) => {
    fs.rmSync(`${folder}/reftable`);
    fs.symlinkSync(`${reachable(parts.gitDir)}/reftable`, `${folder}/reftable`);
  };
  return inOwners({ parent, owner, repository: { ...parts, settings }, fill }, (git) => {
    const branch = currentBranch(git);
    return branch ? `ref: refs/heads/${branch}` : git(['rev-parse', 'HEAD']).trim();
  });
}

function writeRefs(git: Git, draft: Draft): Map<string, string> {
  const refs = new Map<string, string>();
  for (const line of linesOf(git(['for-each-ref', '--format=%(objectname) %(refname) %(symref)']))) {
    const [commit = '', name = '', target] = line.split(' ');
    if (target) draft.text(name, `ref: ${target}\n`);
    else refs.set(name, commit);
  }
  draft.text('packed-refs', asLines([...refs].map(([name, commit]) => `${commit} ${name}`)));
  return refs;
}

/** The commits of a stash's log, newest first. */
export const stashesIn = (log = ''): string[] =>
  [...log.matchAll(/^[0-9a-f]+ ([0-9a-f]{40,64}) /gm)].map((match) => match[1] as string).reverse();

/** The hidden files that a commit or the index still has. */
function hiddenWarnings(git: Git, { path, prefix, hidden }: Showing, tracked: RawPath[], known: string[]): string[] {
  if (!hidden.hasPatterns) return [];
  const log = ['log', '--stdin', '--format=', '--name-only', '--no-renames', '--diff-filter=A', '-m', '-z'];
  const logged = known.length > 0 ? git(log, { input: asLines(known) }).split('\0') : [];
  const readable = [...new Set([...tracked, ...logged])].flatMap((name) => {
    const own = name && inside(prefix, below(path, name));
    return own && hidden.has(own, false) ? JSON.stringify(toText(own)) : [];
  });
  if (readable.length === 0) return [];
  return [`Hidden, but still readable in the repository's history: ${formatFirst(readable, NAMED_HIDDEN_FILES)}.`];
}

/** Writes the stand-in into a layer, with the lists that the box needs later. `parent` is for scratch files. */
export function writeStandIn(
  showing: Showing,
  writer: LayerWriter,
  parent: string,
  earlier: Repository | undefined,
): [Entry, Omit<Repository, 'signature'>] {
  const { parts, path, prefix, owner, hidden, confined } = showing;
  const at = (root: string, name: RawPath): Location => ({ root, path: name, reader: owner });
  const indexBytes = statAt(at(parts.gitDir, 'index'))?.size ?? 0;
  needMemory(TIMES_THE_INDEX * indexBytes);
  // The helper thread gets ready while git runs.
  if (!earlier && indexBytes > HELPED_INDEX_BYTES) writer.helper.start();
  const finishPinning = beginPinning({ stores: parts.objects, owner, writer, earlier: earlier?.pinned });
  const all = readSettings(showing, parent);
  const [settings, shown] = [neededByBox(all), shownToTask(all)];
  const head = readHead(showing, parent, settings);
  const own = [...filesIn(parts.gitDir, FROM_OWN, owner).keys()];
  const fill = (folder: string) => {
    for (const name of own.filter((name) => /^(shared)?index/.test(name))) {
      ifPresent(() => copy('file', at(parts.gitDir, name), Buffer.from(`${folder}/${name}`)));
    }
  };
  const draft = new Draft(writer, below(path, '.git'));
  const facts = `${writer.store}/git-${sha256(path).slice(0, 16)}`;

  const found = inOwners({ parent, owner, repository: { ...parts, settings }, fill }, (git, folder) => {
    const staged = linesOf(git(['ls-files', '--stage', '-z']), '\0');
    const pathOf = (line: string) => line.slice(line.indexOf('\t') + 1);
    const refs = writeRefs(git, draft);
    const commit = head.startsWith('ref: ') ? refs.get(head.slice(5)) : head;
    const stashes = stashesIn(textAt(at(parts.commonDir, STASH_LOG.path), STASH_LOG.bytes));
    const known = [...new Set([...refs.values(), ...stashes, ...(commit ? [commit] : [])])];
    // Git must not take the files that the task is not shown for files that it deleted.
    const unseen = staged
      .filter((line) => line[line.indexOf('\t') - 1] === '0')
      .map(pathOf)
      .filter((name) => {
        const inBase = inside(prefix, below(path, name));
        return inBase === undefined || hidden.has(inBase, false);
      });
    if (unseen.length > 0) {
      git(['update-index', '--no-split-index', '--skip-worktree', '-z', '--stdin'], { input: asLines(unseen, '\0') });
      draft.copy('index', at(folder, 'index'));
    }
    const tracked = staged.map(pathOf);
    writer.record(`${facts}.tracked`, asLines(tracked, '\0'));
    writer.record(`${facts}.known`, asLines(known));
    return { head: commit, warnings: hiddenWarnings(git, showing, tracked, known) };
  });

  if (path.length < prefix.length) {
    shown.push(['core.sparsecheckout', 'true'], ['core.sparsecheckoutcone', 'false']);
    draft.text('info/sparse-checkout', `/${prefix.replace(/[\\*?[\]]/g, '\\$&')}/\n`);
  }
  draft.text('HEAD', `${head}\n`);
  draft.text('config', configText([...shown, ['core.bare', 'false']]));
  // The objects are pinned after the refs are read, so that the pin has all that the refs lead to.
  const pinned = finishPinning();
  const stores = [...parts.objects, confined ? pinned : `${writer.views}/${pinned}`];
  draft.text('objects/info/alternates', asLines(stores.map(confined ? objectsInside : toRaw)));
  for (const folder of ['objects/pack', 'refs/heads', 'refs/tags', 'info']) draft.folder(folder);
  for (const name of own) draft.copy(name, at(parts.gitDir, name));
  const common = filesIn(parts.commonDir, FROM_COMMON, owner);
  for (const name of common.keys()) draft.copy(name, at(parts.commonDir, name));
  // Many people make `hooks` a link to a folder that the repository tracks. That link has just been copied.
  if (!common.has('hooks')) draft.folder('hooks');
  const patterns = patternsIn(textAt(at(parts.commonDir, 'info/exclude'), RULES_BYTES) ?? '', '');
  return [draft.finish(), { ...parts, ...found, path, settings, patterns, facts, pinned }];
}
