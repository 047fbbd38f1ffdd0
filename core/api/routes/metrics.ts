import { createMetrics, type MetricsParts, taskMetrics } from '../metrics.ts';
import { type Route, route } from '../route.ts';

export function metricsRoutes(box: MetricsParts): Route[] {
  const all = createMetrics(box);
  return [
    route({
      method: 'get',
      path: '/metrics',
      summary: 'Prometheus metrics. A launcher gets only those about their own tasks.',
      role: 'viewer',
      launchers: 'narrowed',
      scraped: true,
      async handle({ caller, response }) {
        const metrics = caller.ownOnly && caller.has('launcher') ? taskMetrics(box, caller) : all;
        response.setHeader('content-type', metrics.contentType).end(await metrics.metrics());
      },
    }),
  ];
}
