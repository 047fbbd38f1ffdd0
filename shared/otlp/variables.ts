/** What an exporter puts after its endpoint. */
export const TRACES_PATH = '/v1/traces';

/** Starts the path of a task's endpoint on TCP. A token follows, since other programs may reach the same port. */
export const OTEL_PATH = '/otel/';

/** The settings of a task's OpenTelemetry SDK, unless the `env` of its spec gives others. */
export const OTEL_DEFAULTS = {
  OTEL_TRACES_EXPORTER: 'otlp',
  OTEL_METRICS_EXPORTER: 'none',
  OTEL_LOGS_EXPORTER: 'none',
  // Some SDKs would choose gRPC.
  OTEL_EXPORTER_OTLP_PROTOCOL: 'http/protobuf',
  // An SDK holds finished spans for five seconds, and those of a task that is killed would be lost.
  OTEL_BSP_SCHEDULE_DELAY: '200',
};

/** Points OpenTelemetry's exporters at this address. */
export function endpointVariables(url: string): Record<string, string> {
  return { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: url + TRACES_PATH };
}
