import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { KIB } from '../../../../shared/limits.ts';
import { download, startOf, taskPath, withQuery } from '../data/api.ts';
import { type PatchRow, rowsOfPatch } from '../data/patch.ts';
import { useResource } from '../data/resource.ts';
import { counted } from '../format.ts';
import { ActionButton } from '../parts/action.tsx';
import { Loaded, Loading } from '../parts/basics.tsx';
import { Lines } from '../parts/text.tsx';

const PATCH_CHARS = 256 * KIB;
const FIRST_ROWS = 200;
const MORE_ROWS = 2000;
const LINE_CHARS = 5000;
const AHEAD = '600px';

const SIGNS: Partial<Record<PatchRow['kind'], string>> = { added: '+', removed: '-', same: ' ' };
const TONES: Partial<Record<PatchRow['kind'], string>> = { added: 'good', removed: 'bad' };

interface Props {
  id: string;
  path: string;
  version: string;
}

function Row({ row: { kind, text, before, after } }: { row: PatchRow }) {
  return (
    <div class={TONES[kind] ?? kind} data-before={before} data-after={after}>
      <span>
        {SIGNS[kind]}
        <Lines>{text.slice(0, LINE_CHARS)}</Lines>
        {text.length > LINE_CHARS && <i> … and {counted(text.length - LINE_CHARS, 'more character')}</i>}
      </span>
    </div>
  );
}

function Patch({ id, path, version }: Props) {
  const address = withQuery(taskPath(id, '/patch'), { path });
  const patch = useResource(address, { version, read: (response) => startOf(response, PATCH_CHARS) });
  const text = patch.value?.text ?? '';
  const rows = useMemo(() => rowsOfPatch(text), [text]);
  const [most, setMost] = useState(FIRST_ROWS);
  const shown = useMemo(() => rows.slice(0, most).map((row, index) => <Row key={index} row={row} />), [rows, most]);
  return (
    <Loaded from={patch}>
      {({ isCut }) => (
        <>
          <pre>{rows.length > 0 ? shown : <Row row={{ kind: 'note', text: 'No lines to show' }} />}</pre>
          {(isCut || rows.length > most) && (
            <p class="rest">
              {rows.length > most ? (
                <button type="button" class="button small" onClick={() => setMost(most + MORE_ROWS)}>
                  Show {counted(Math.min(MORE_ROWS, rows.length - most), 'more line')}
                </button>
              ) : (
                "This is only the start of the file's patch."
              )}
              <ActionButton kind="small" act={() => download(address, `${path.split('/').at(-1)}.patch`)}>
                Download all of it
              </ActionButton>
            </p>
          )}
        </>
      )}
    </Loaded>
  );
}

/** One file's diff, which is fetched when it comes near the window. */
export function Diff(props: Props) {
  const ref = useRef<HTMLDivElement>(null);
  const [isNear, setNear] = useState(false);
  useLayoutEffect(() => {
    const onChange = (seen: IntersectionObserverEntry[]) => seen.some((one) => one.isIntersecting) && setNear(true);
    const observer = new IntersectionObserver(onChange, { rootMargin: AHEAD });
    observer.observe(ref.current as HTMLElement);
    return () => observer.disconnect();
  }, []);
  return (
    <div class="diff" ref={ref}>
      {isNear ? <Patch {...props} /> : <Loading />}
    </div>
  );
}
