// Turns the body of an export into spans, whichever way it is encoded.
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import protobuf from 'protobufjs/light.js';
import { codeOf, Refusal } from '../../shared/errors.ts';
import { closingQuote, parseJson } from '../../shared/json/parse.ts';
import { LARGE_BODY_BYTES } from '../../shared/limits.ts';
import { exportRequest } from '../../shared/otlp/protobuf.ts';
import { tooLarge } from '../../shared/sizes.ts';
import { type Span, spansIn } from './spans.ts';

/** A field may take two bytes in a body and a hundred in memory. An SDK's full batch has about a quarter of these. */
const EXPORT_FIELDS = 250_000;

const tooManyFields = () => new Refusal('too_large', `The export has over ${EXPORT_FIELDS} fields. Send fewer spans.`);

class CountingReader extends protobuf.BufferReader {
  private fields = 0;

  override tag(): number {
    if (++this.fields > EXPORT_FIELDS) throw tooManyFields();
    return super.tag();
  }
}

function fromProtobuf(body: Buffer): unknown {
  try {
    return exportRequest.toObject(exportRequest.decode(new CountingReader(body)), { longs: String });
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal('bad_request', 'The body is not an ExportTraceServiceRequest in protobuf.');
  }
}

function fromJson(body: Buffer): unknown {
  const text = new TextDecoder().decode(body);
  for (let at = 0, fields = 0; at < text.length; at++) {
    const char = text[at];
    if (char === '"') at = closingQuote(text, at);
    else if ((char === ',' || char === '{' || char === '[') && ++fields > EXPORT_FIELDS) throw tooManyFields();
  }
  return parseJson(text);
}

async function unzipped(body: Buffer): Promise<Buffer> {
  try {
    return await promisify(gunzip)(body, { maxOutputLength: LARGE_BODY_BYTES });
  } catch (error) {
    if (codeOf(error) === 'ERR_BUFFER_TOO_LARGE') throw tooLarge('The unpacked body', LARGE_BODY_BYTES);
    throw new Refusal('bad_request', 'The body is not valid gzip.');
  }
}

export interface Encoding {
  isProtobuf: boolean;
  isGzip: boolean;
}

/** Rejects with a Refusal unless the whole export is well formed and within the limits. */
export async function decodeSpans(sent: Buffer, { isProtobuf, isGzip }: Encoding): Promise<Span[]> {
  const body = isGzip ? await unzipped(sent) : sent;
  return spansIn(isProtobuf ? fromProtobuf(body) : fromJson(body));
}
