// The shape of an export, as JSON or protobuf gives it. In both, a field that is missing or null has its default.
import * as z from 'zod/mini';
import { exactNumber } from '../../shared/json/parse.ts';
import { STATUS_ERROR } from '../../shared/otlp/protobuf.ts';
import { numeric } from '../../shared/requests.ts';
import { validate } from '../../shared/validate.ts';

export interface Span {
  /** In lower-case hex. */
  traceId: string;
  spanId: string;
  name: string;
  /** Nanoseconds since 1970. */
  start: bigint;
  end: bigint;
  attributes: Record<string, unknown>;
  /** Set if it failed. */
  error: string | undefined;
}

const into = <T extends z.ZodMiniType, Out>(schema: T, convert: (value: z.output<T>) => Out) =>
  z.pipe(schema, z.transform(convert));

/** It stops at the first item that is wrong. Zod's own array gathers every fault, and overflows the stack on many. */
function list<T extends z.ZodMiniType>(item: T) {
  const parseEach = z.transform((items: unknown[] | null | undefined, context) => {
    const parsed: z.output<T>[] = [];
    for (const input of items ?? []) {
      const result = item.safeParse(input);
      if (!result.success) {
        const issue = result.error.issues[0] as z.core.$ZodIssue;
        context.issues.push({ ...issue, input, path: [parsed.length, ...issue.path] } as z.core.$ZodRawIssue);
        break;
      }
      parsed.push(result.data);
    }
    return parsed;
  });
  return z.pipe(z.nullish(z.array(z.unknown())), parseEach);
}

const text = into(z.nullish(z.string()), (value) => value ?? '');

/** A number may be written as one or as a string. This gives its spelling. */
const spelling = z.transform((value: unknown) =>
  typeof value === 'number' ? String(value) : (exactNumber(value) ?? value),
);
const digits = z.pipe(spelling, z.string().check(z.regex(/^-?\d{1,20}$/, 'must be a whole number')));
const time = into(z.nullish(digits), (value) => BigInt(value ?? 0));

const id = z.pipe(
  z.transform((value: unknown) => (Buffer.isBuffer(value) ? value.toString('hex') : (value ?? ''))),
  z.string().check(z.regex(/^[\da-f]*$/i, 'must be in hex'), z.toLowerCase()),
);

const anyValue: z.ZodMiniType = z.lazy(() => oneValue);

const attributes = into(list(z.object({ key: text, value: z.nullish(anyValue) })), (pairs) =>
  Object.fromEntries(pairs.map(({ key, value }) => [key, value ?? null])),
);

const oneValue = into(
  z.object({
    stringValue: z.nullish(z.string()),
    boolValue: z.nullish(z.boolean()),
    intValue: z.nullish(into(digits, (value) => (Number.isSafeInteger(Number(value)) ? Number(value) : BigInt(value)))),
    doubleValue: z.nullish(into(z.pipe(spelling, z.string()), Number)),
    arrayValue: z.nullish(into(z.object({ values: list(anyValue) }), ({ values }) => values)),
    kvlistValue: z.nullish(into(z.object({ values: attributes }), ({ values }) => values)),
    bytesValue: z.nullish(z.union([z.instanceof(Buffer), into(z.string(), (value) => Buffer.from(value, 'base64'))])),
  }),
  (kinds) => Object.values(kinds).find((value) => value !== undefined && value !== null) ?? null,
);

const sentSpan = z.object({
  traceId: id,
  spanId: id,
  name: text,
  startTimeUnixNano: time,
  endTimeUnixNano: time,
  attributes,
  events: list(z.object({ name: text, attributes })),
  // The protocol wants the code's number, but protobuf's own libraries write its name.
  status: z.nullish(z.object({ message: text, code: z.nullish(z.union([numeric(z.int()), z.string()])) })),
});

function errorOf({ status, events, attributes }: z.output<typeof sentSpan>): string | undefined {
  const type = attributes['error.type'];
  if (status?.code !== STATUS_ERROR && status?.code !== 'STATUS_CODE_ERROR' && !type) return undefined;
  const thrown = events.findLast(({ name }) => name === 'exception')?.attributes['exception.message'];
  const cause = [status?.message, thrown, type].find((words) => typeof words === 'string' && words !== '');
  return (cause as string | undefined) ?? 'The span gives no reason.';
}

const span = into(sentSpan, (sent): Span => {
  const { traceId, spanId, name, startTimeUnixNano: start, endTimeUnixNano: end, attributes } = sent;
  return { traceId, spanId, name, start, end, attributes, error: errorOf(sent) };
});

const request = z.object({ resourceSpans: list(z.object({ scopeSpans: list(z.object({ spans: list(span) })) })) });

/** Throws a Refusal that names the first field that is wrong. */
export function spansIn(decoded: unknown): Span[] {
  return validate(request, decoded).resourceSpans.flatMap(({ scopeSpans }) => scopeSpans.flatMap(({ spans }) => spans));
}
