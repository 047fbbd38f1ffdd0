// The messages of OTLP, OpenTelemetry's protocol, by the field numbers of opentelemetry-proto 1.x.
// Only the fields that the box reads or writes are listed. A reader passes over the others.
import protobuf from 'protobufjs/light.js';

export const PROTOBUF = 'application/x-protobuf';

const one = (id: number, type: string) => ({ id, type });
const many = (id: number, type: string) => ({ id, type, rule: 'repeated' });

const VALUES = {
  stringValue: one(1, 'string'),
  boolValue: one(2, 'bool'),
  intValue: one(3, 'int64'),
  doubleValue: one(4, 'double'),
  arrayValue: one(5, 'ArrayValue'),
  kvlistValue: one(6, 'KeyValueList'),
  bytesValue: one(7, 'bytes'),
};

const root = protobuf.Root.fromJSON({
  nested: {
    ExportRequest: { fields: { resourceSpans: many(1, 'ResourceSpans') } },
    ResourceSpans: { fields: { resource: one(1, 'Resource'), scopeSpans: many(2, 'ScopeSpans') } },
    Resource: { fields: { attributes: many(1, 'KeyValue') } },
    ScopeSpans: { fields: { scope: one(1, 'Scope'), spans: many(2, 'Span') } },
    Scope: { fields: { name: one(1, 'string') } },
    Span: {
      fields: {
        traceId: one(1, 'bytes'),
        spanId: one(2, 'bytes'),
        parentSpanId: one(4, 'bytes'),
        name: one(5, 'string'),
        kind: one(6, 'int32'),
        startTimeUnixNano: one(7, 'fixed64'),
        endTimeUnixNano: one(8, 'fixed64'),
        attributes: many(9, 'KeyValue'),
        events: many(11, 'SpanEvent'),
        status: one(15, 'SpanStatus'),
      },
    },
    SpanEvent: { fields: { name: one(2, 'string'), attributes: many(3, 'KeyValue') } },
    SpanStatus: { fields: { message: one(2, 'string'), code: one(3, 'int32') } },
    KeyValue: { fields: { key: one(1, 'string'), value: one(2, 'AnyValue') } },
    AnyValue: { fields: VALUES, oneofs: { value: { oneof: Object.keys(VALUES) } } },
    ArrayValue: { fields: { values: many(1, 'AnyValue') } },
    KeyValueList: { fields: { values: many(1, 'KeyValue') } },
    ExportResponse: { fields: { partialSuccess: one(1, 'PartialSuccess') } },
    PartialSuccess: { fields: { rejectedSpans: one(1, 'int64'), errorMessage: one(2, 'string') } },
    Failure: { fields: { message: one(2, 'string') } },
  },
});

export const exportRequest = root.lookupType('ExportRequest');
export const exportResponse = root.lookupType('ExportResponse');
/** `google.rpc.Status`, the body of every answer but 200. */
export const failure = root.lookupType('Failure');

/** The `code` of the status of a span that failed. */
export const STATUS_ERROR = 2;
