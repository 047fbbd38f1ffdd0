import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { formatDuration, formatTime } from '../format.ts';
import type { Tone } from './basics.tsx';

const SIZE = 100;

export interface Point {
  at: number;
  value: number;
}

interface Props {
  title: string;
  figure: string;
  note: ComponentChildren;
  points: Point[];
  tone: Tone;
  /** Bars are for what happened in each interval; an area is for a level. */
  shape: 'bars' | 'area';
  format(value: number): string;
}

/** A figure and its recent past, on a scale from zero. Pointing at the chart reads a moment off it. */
export function Chart({ title, figure, note, points, tone, shape, format }: Props) {
  const [pointed, setPointed] = useState<number>();
  const peak = Math.max(0, ...points.map(({ value }) => value));
  const step = SIZE / Math.max(1, shape === 'bars' ? points.length : points.length - 1);
  const y = (value: number): number => SIZE - (value / (peak || 1)) * SIZE;
  const line = points.map(({ value }, index) => `${index * step},${y(value)}`).join('L');
  const bars = points.map(({ value }, index) => `M${index * step},${SIZE}V${y(value)}h${step * 0.7}V${SIZE}z`).join('');
  const span = formatDuration((points.at(-1)?.at ?? 0) - (points[0]?.at ?? 0));
  const reading = pointed === undefined ? undefined : points[Math.floor(pointed * points.length)];
  const point = ({ clientX, currentTarget }: PointerEvent): void => {
    const { left, width } = (currentTarget as Element).getBoundingClientRect();
    setPointed((clientX - left) / width);
  };
  return (
    <section class={`card chart ${tone}`} aria-label={title}>
      <h2>{title}</h2>
      <p>
        <strong class="figure">{figure}</strong> <span class="quiet">{note}</span>
      </p>
      <svg
        viewBox={`0 0 ${SIZE} ${SIZE}`}
        preserveAspectRatio="none"
        role="img"
        aria-label={`${title} over the last ${span}: at most ${format(peak)}`}
        onPointerMove={point}
        onPointerLeave={() => setPointed(undefined)}
      >
        {shape === 'bars' && <path class="bars" d={bars} />}
        {shape === 'area' && points.length > 1 && <path class="area" d={`M0,${SIZE}L${line}V${SIZE}z`} />}
        {shape === 'area' && points.length > 1 && <path class="line" d={`M${line}`} />}
        {reading && <path class="cursor" d={`M${(pointed ?? 0) * SIZE},0V${SIZE}`} />}
      </svg>
      <footer>
        <span>{reading ? formatTime(reading.at) : points.length > 1 ? `Last ${span}` : 'Collecting…'}</span>
        <span>{reading ? format(reading.value) : `Peak ${format(peak)}`}</span>
      </footer>
    </section>
  );
}
