const { rawJSON } = JSON as { rawJSON?: (source: string) => object };

export const canBeExact = rawJSON !== undefined;

/** Parses JSON so that `JSON.stringify` gives every number back as it was written, 9007199254740993 included. */
export function parseExactly<Value>(json: string): Value {
  return JSON.parse(json, (_key, value, context?: { source: string }) =>
    typeof value === 'number' && context && String(value) !== context.source ? rawJSON?.(context.source) : value,
  );
}

export const asExactJson = async <Value>(response: Response): Promise<Value> => parseExactly(await response.text());
