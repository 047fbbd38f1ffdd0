// The broker's route for traces. Its bodies and errors are those of OTLP, and so are unlike every other route's.
import { traces } from '../../broker/otel/index.ts';
import { LARGE_BODY_BYTES } from '../../shared/limits.ts';
import { PROTOBUF } from '../../shared/otlp/protobuf.ts';

const text = { type: 'string' };
const object = (properties: object) => ({ type: 'object', properties });

/** An answer is encoded as its request was. */
const content = (schema: object) => ({ 'application/json': { schema }, [PROTOBUF]: {} });
const failure = (description: string) => ({ description, content: content(object({ message: text })) });

export const exportTraces = {
  operationId: 'exportTraces',
  summary: traces.summary,
  description: `The body is an ExportTraceServiceRequest, which may take up to ${LARGE_BODY_BYTES} bytes unpacked.`,
  externalDocs: { url: 'https://opentelemetry.io/docs/specs/otlp/#otlphttp' },
  parameters: [{ name: 'Content-Encoding', in: 'header', schema: { enum: ['identity', 'gzip'] } }],
  requestBody: { required: true, content: content(object({ resourceSpans: { type: 'array', items: {} } })) },
  responses: {
    200: {
      description: 'Success. `partialSuccess` counts the spans that were not logged, if there are any.',
      content: content(object({ partialSuccess: object({ rejectedSpans: text, errorMessage: text }) })),
    },
    400: failure('The export is malformed. Nothing was written.'),
    404: {
      description: "The task's spec does not have `otel`.",
      content: { 'application/json': { schema: { $ref: '#/components/schemas/Error' } } },
    },
    413: failure('The export is too large. Nothing was written.'),
    429: failure("The task's quota has room for none of the spans."),
    503: failure('The box is paused, stopping or out of disk space. Send the export again.'),
  },
};
