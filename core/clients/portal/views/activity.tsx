import type { Sample, Status } from '../../../../shared/admin.ts';
import { formatSize } from '../../../../shared/sizes.ts';
import { useResource } from '../data/resource.ts';
import { formatNumber, sum } from '../format.ts';
import { Stale } from '../parts/basics.tsx';
import { Chart, type Point } from '../parts/chart.tsx';

const SAMPLE_EVERY_MS = 2000;
const MOST_POINTS = 90;
/** The figure for now is a mean over this many samples, or it would jump about. */
const RECENT_SAMPLES = 5;

const perSecond = (from: Sample, to: Sample): number =>
  (1000 * (to.seq - from.seq)) / Math.max(1, Date.parse(to.at) - Date.parse(from.at));

/** Samples are running totals, so leaving some out widens the intervals and loses nothing. */
function series(samples: Sample[], measure: (from: Sample, to: Sample) => number): Point[] {
  const stride = Math.ceil(samples.length / MOST_POINTS);
  const kept = samples.filter((_, index) => index === 0 || (samples.length - 1 - index) % stride === 0);
  return kept.slice(1).map((to, index) => ({ at: Date.parse(to.at), value: measure(kept[index] as Sample, to) }));
}

export function Activity({ status }: { status: Status }) {
  const version = Math.floor(Date.now() / SAMPLE_EVERY_MS);
  const { value: samples = [], error } = useResource<Sample[]>('history', { version });
  const recent = samples.slice(-1 - RECENT_SAMPLES);
  const refusals = Object.entries(status.refused).sort(([, a], [, b]) => b - a);
  return (
    <>
      <Stale error={error && `The charts could not be read. ${error}`} />
      <div class="charts">
        <Chart
          title="Events a second"
          figure={recent[0] ? formatNumber(perSecond(recent[0], recent.at(-1) as Sample)) : '–'}
          note={`${formatNumber(status.log.seq)} in all`}
          points={series(samples, perSecond)}
          shape="area"
          tone="accent"
          format={formatNumber}
        />
        <Chart
          title="Refusals"
          figure={formatNumber(sum(refusals.map(([, count]) => count)))}
          note={
            refusals.map(([code, count]) => `${code.replaceAll('_', ' ')}: ${formatNumber(count)}`).join(', ') ||
            'since the core started'
          }
          points={series(samples, (from, to) => to.refused - from.refused)}
          shape="bars"
          tone="bad"
          format={formatNumber}
        />
        <Chart
          title="Log size"
          figure={formatSize(status.log.bytes)}
          note={`${formatSize(status.disk.freeBytes)} free`}
          points={series(samples, (_, to) => to.logBytes)}
          shape="area"
          tone="good"
          format={formatSize}
        />
      </div>
    </>
  );
}
