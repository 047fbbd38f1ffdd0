import { useMemo, useState } from 'preact/hooks';
import type { Change, Task } from '../../../../shared/events.ts';
import { KIB } from '../../../../shared/limits.ts';
import { download, startOf, taskPath } from '../data/api.ts';
import { useResource } from '../data/resource.ts';
import { counted, formatNumber } from '../format.ts';
import { ActionButton } from '../parts/action.tsx';
import { Badge, Empty, Loaded, Notice, type Tone } from '../parts/basics.tsx';
import { Text, visibleLines } from '../parts/text.tsx';

const MOST_FILES = 200;
const PATCH_CHARS = 256 * KIB;
const PATCH_LINES = 4000;
const PATH_CHARS = 4096;

const TONES: Record<Change['change'], Tone> = { added: 'good', modified: 'accent', deleted: 'bad' };
const LINE_KINDS: Record<string, string> = { '+': 'good', '-': 'bad', '@': 'hunk' };

/** One file's part of a patch. Every line of a file's own text has a prefix, so none can pass for a heading. */
function FilePatch({ lines: [heading = '', ...lines] }: { lines: string[] }) {
  const firstHunk = lines.findIndex((line) => line.startsWith('@@'));
  const modes = lines.filter((line) => /^(old mode|new mode|deleted file|new file)/.test(line));
  // The heading names the file twice: `diff --git a/NAME b/NAME`.
  const names = heading.slice('diff --git '.length);
  return (
    <section class="file">
      <h2>
        <Text limit={PATH_CHARS}>{names.slice(0, Math.floor(names.length / 2)).replace('a/', '')}</Text>{' '}
        <span class="quiet">{[...modes, ...(lines.includes('GIT binary patch') ? ['binary'] : [])].join(', ')}</span>
      </h2>
      <pre>
        {(firstHunk === -1 ? [] : lines.slice(firstHunk)).map((line, index) => (
          <div key={index} class={LINE_KINDS[line.charAt(0)]}>
            {visibleLines(line)}
          </div>
        ))}
      </pre>
    </section>
  );
}

function Patch({ text, isCut }: { text: string; isCut: boolean }) {
  return useMemo(() => {
    const lines = text.split('\n');
    const files: string[][] = [];
    const notes: string[] = [];
    for (const line of lines.slice(0, PATCH_LINES)) {
      if (line.startsWith('diff --git ')) files.push([]);
      if (line.startsWith('# ')) notes.push(line.slice(2));
      else files.at(-1)?.push(line);
    }
    return (
      <>
        {(isCut || lines.length > PATCH_LINES) && (
          <Notice tone="warn">This is only the start of the patch. Download it to read the rest.</Notice>
        )}
        {notes.length > 0 && (
          <section class="file">
            <h2>Besides the files' content</h2>
            <pre>
              {notes.map((note, index) => (
                <div key={index}>{visibleLines(note)}</div>
              ))}
            </pre>
          </section>
        )}
        {files.map((file, index) => (
          <FilePatch key={index} lines={file} />
        ))}
      </>
    );
  }, [text, isCut]);
}

export function Changes({ task: { id, state, keep } }: { task: Task }) {
  // Comparing folders is costly, so a live task's changes are read again only on request.
  const [refreshes, setRefreshes] = useState(0);
  const version = `${state} ${keep} ${refreshes}`;
  const changes = useResource<Change[]>(taskPath(id, '/diff'), { version });
  const patch = useResource(taskPath(id, '/patch'), { version, read: (response) => startOf(response, PATCH_CHARS) });
  return (
    <div class="card changes">
      <div class="toolbar">
        <span class="grow">{changes.value && `${counted(changes.value.length, 'file')} changed`}</span>
        <button type="button" class="button" onClick={() => setRefreshes(refreshes + 1)}>
          Refresh
        </button>
        <ActionButton isOff={!patch.value?.text} act={() => download(taskPath(id, '/patch'), `${id}.patch`)}>
          Download patch
        </ActionButton>
      </div>
      <Loaded from={changes}>
        {(files) =>
          // A task that only made commits has a patch of notes alone.
          files.length === 0 && !patch.value?.text ? (
            <Empty icon="file" title="No changes">
              Files that the task adds, modifies or deletes show here.
            </Empty>
          ) : (
            <>
              <ul class="files">
                {files.slice(0, MOST_FILES).map(({ path, change }) => (
                  <li key={path}>
                    <Badge tone={TONES[change]}>{change}</Badge> <Text limit={PATH_CHARS}>{path}</Text>
                  </li>
                ))}
                {files.length > MOST_FILES && (
                  <li>and {formatNumber(files.length - MOST_FILES)} more, which the patch has</li>
                )}
              </ul>
              <Loaded from={patch}>{(start) => <Patch {...start} />}</Loaded>
            </>
          )
        }
      </Loaded>
    </div>
  );
}
