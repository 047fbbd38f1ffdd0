import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import type { Change, FileList } from '../../../../shared/events.ts';
import { visible } from '../../../../shared/text.ts';
import { taskPath, withQuery } from '../data/api.ts';
import { useResource } from '../data/resource.ts';
import { counted } from '../format.ts';
import { Badge, Loaded, type Tone } from '../parts/basics.tsx';
import { Icon } from '../parts/icon.tsx';
import { Diff } from './task-diff.tsx';
import { Path } from './task-keep.tsx';

const TONES: Record<Change['change'], Tone> = { added: 'good', modified: 'accent', deleted: 'bad' };

/** What all the rows of a task's list have in common. */
export interface Listing {
  id: string;
  version: string;
  /** The paths that stopped a keep. */
  conflicts: Set<string>;
  /** Undefined if the viewer can keep nothing. */
  chosen?: string[];
  choose(path: string, isChosen: boolean): void;
  /** Whether the diffs are open, but for those that were clicked since. */
  isExpanded: boolean;
}

export function ChangeBadge({ change }: Pick<Change, 'change'>) {
  return <span class={`badge change ${TONES[change]}`}>{change}</span>;
}

interface RowProps {
  listing: Listing;
  path: string;
  kept: boolean;
  ignored: boolean;
  label: ComponentChildren;
  children: ComponentChildren;
}

function Row({ listing: { conflicts, chosen, choose, isExpanded }, path, kept, ignored, label, children }: RowProps) {
  const [isOpen, setOpen] = useState(isExpanded && !ignored);
  useLayoutEffect(() => setOpen(isExpanded && !ignored), [isExpanded]);
  return (
    <li class="file">
      <div class="heading">
        {chosen && (
          <input
            type="checkbox"
            aria-label={`Choose ${visible(path)}`}
            disabled={kept}
            checked={chosen.includes(path)}
            onChange={({ currentTarget }) => choose(path, currentTarget.checked)}
          />
        )}
        <button type="button" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <Icon name="chevron" />
          {label}
        </button>
        {conflicts.has(path) && !kept && <Badge tone="bad">conflict</Badge>}
        {kept && <Badge tone="good">kept</Badge>}
        {ignored && <Badge>ignored</Badge>}
      </div>
      {isOpen && children}
    </li>
  );
}

/** With no folder, it lists the task's changes with each ignored folder folded. */
export function useFileList({ id, version }: Pick<Listing, 'id' | 'version'>, folder?: string, skip?: number) {
  return useResource<FileList>(withQuery(taskPath(id, '/files'), { path: folder, skip }), { version });
}

function LaterFiles({ listing, folder, skip }: { listing: Listing; folder?: string; skip: number }) {
  return (
    <Loaded from={useFileList(listing, folder, skip)}>
      {(list) => <Files listing={listing} list={list} folder={folder} skip={skip} />}
    </Loaded>
  );
}

/** A part of the list, and the way to the next. */
export function Files(props: { listing: Listing; list: FileList; folder?: string; skip?: number }) {
  const { listing, list, folder, skip = 0 } = props;
  const [wantsMore, setWantsMore] = useState(false);
  const next = skip + list.files.length;
  return (
    <>
      <ul>
        {list.files.map(({ path, change, ...marks }, index) => {
          const label = (
            <>
              <ChangeBadge change={change} /> <Path>{path}</Path>
            </>
          );
          // Names that are not UTF-8 may read alike.
          const key = path.includes('\ufffd') ? index : path;
          return (
            <Row key={key} listing={listing} path={path} label={label} {...marks}>
              <Diff id={listing.id} path={path} version={listing.version} />
            </Row>
          );
        })}
      </ul>
      {next < list.count && wantsMore && <LaterFiles listing={listing} folder={folder} skip={next} />}
      {next < list.count && !wantsMore && (
        <p class="rest">
          <button type="button" class="button small" onClick={() => setWantsMore(true)}>
            List more
          </button>
          {counted(list.count - next, 'more file')}
        </p>
      )}
    </>
  );
}

export function IgnoredFolders({ listing, folders }: { listing: Listing; folders: FileList['folders'] }) {
  return (
    <ul>
      {folders.map(({ path, count, kept }) => {
        const label = (
          <>
            <span class="badge change">{counted(count, 'file')}</span> <Path>{`${path}/`}</Path>
          </>
        );
        return (
          <Row key={path} listing={listing} path={path} kept={kept} ignored label={label}>
            <div class="inside">
              <LaterFiles listing={listing} folder={path} skip={0} />
            </div>
          </Row>
        );
      })}
    </ul>
  );
}
