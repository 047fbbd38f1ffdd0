const CIRCLE = 'M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5';

const PATHS = {
  search: 'M7 2.25a4.75 4.75 0 1 0 0 9.5a4.75 4.75 0 0 0 0-9.5M10.5 10.5l3.25 3.25',
  overview: 'M2.5 2.5h4v6h-4zM9.5 2.5h4v3h-4zM2.5 11.5h4v2h-4zM9.5 8.5h4v5h-4z',
  tasks: 'M8 1.75l5.5 3v6.5l-5.5 3l-5.5-3v-6.5zM2.5 4.75l5.5 3l5.5-3M8 7.75v6.5',
  log: 'M2.5 3.5h.01M5.5 3.5h8M2.5 8h.01M5.5 8h5M2.5 12.5h.01M5.5 12.5h7',
  pause: 'M5.5 3.5v9M10.5 3.5v9',
  play: 'M4.5 3l8 5l-8 5z',
  check: 'M3 8.5l3.25 3.25l6.75-7.5',
  warning: 'M8 2.25l6.25 11h-12.5zM8 6.75v2.75M8 11.4h.01',
  question: `${CIRCLE}M6.25 6.4a1.75 1.75 0 1 1 2.5 1.6q-.75.4-.75 1.1M8 11.25h.01`,
  blocked: `${CIRCLE}M3.6 3.6l8.8 8.8`,
  shield: 'M8 1.75l5.25 2v4q0 4.5-5.25 6.5q-5.25-2-5.25-6.5v-4zM5.75 8l1.6 1.6l3-3.2',
  theme: 'M13.5 9.5a5.75 5.75 0 1 1-7-7a4.75 4.75 0 0 0 7 7',
  leave: 'M6.5 2.5h-4v11h4M6.5 8h7.5M11 5l3 3l-3 3',
  down: 'M8 2.5v8M4.5 7l3.5 3.5l3.5-3.5M3 13.5h10',
  step: 'M8 6.75a1.25 1.25 0 1 0 0 2.5a1.25 1.25 0 0 0 0-2.5',
  call: 'M2.5 8h11M9.5 4l4 4l-4 4',
  result: 'M13.5 3.5v3a2.5 2.5 0 0 1-2.5 2.5h-8.5M6 5.5l-3.5 3.5l3.5 3.5',
  cost: 'M8 1.75v12.5M11 4.5h-4.25a1.75 1.75 0 0 0 0 3.5h2.5a1.75 1.75 0 0 1 0 3.5h-4.5',
  flag: 'M3.5 14v-11.5h9l-2 3.25l2 3.25h-9',
  chevron: 'M6 3.5l4.5 4.5l-4.5 4.5',
  file: 'M3.5 1.75h5.5l3.5 3.5v9h-9zM8.75 2v3.5h3.5',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
