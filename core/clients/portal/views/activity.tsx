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

/**
 * Each point is the highest measure of its stretch of time. The stretches are fixed on the clock, so that a past burst
 * keeps its height as samples come and go.
 */
function series(samples: Sample[], measure: (from: Sample, to: Sample) => number): Point[] {
  const stretchMs = SAMPLE_EVERY_MS * Math.ceil(samples.length / MOST_POINTS);
  const points = samples
    .slice(1)
    .map((to, index) => ({ at: Date.parse(to.at), value: measure(samples[index] as Sample, to) }));
  return [...Map.groupBy(points, ({ at }) => Math.floor(at / stretchMs)).values()].map((stretch) =>
    stretch.reduce((highest, point) => (point.value > highest.value ? point : highest)),
  );
}

export function Activity({ status }: { status: Status }) {
  const version = Math.floor(Date.parse(status.now) / SAMPLE_EVERY_MS);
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
