import { Ajv } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { canonical, NO_SECRETS } from '../../shared/fields.ts';

const validators = new Map<typeof Ajv, Ajv>();

/** The pattern of the `url` format takes time in the square of a text's length. */
const URL_CHARS = 2048;

function areUnique(items: unknown[]): boolean {
  return new Set(items.map((item) => canonical(item, NO_SECRETS))).size === items.length;
}

/** A task chooses the input, so the two checks whose time grows faster than it does are replaced. */
function validatorOf(Draft: typeof Ajv): Ajv {
  const ajv = formats.default(new Draft({ strict: false, strictNumbers: true, addUsedSchema: false, logger: false }));
  const url = formats.default.get('url') as RegExp;
  ajv.addFormat('url', (text) => text.length <= URL_CHARS && url.test(text));
  return ajv.removeKeyword('uniqueItems').addKeyword({
    keyword: 'uniqueItems',
    type: 'array',
    schemaType: 'boolean',
    errors: false,
    error: { message: 'must NOT have duplicate items' },
    validate: (isAsked: boolean, items: unknown[]) => !isAsked || areUnique(items),
  });
}

/** JSON Schema 2020-12 unless `$schema` says draft-07. The function it returns throws if its input does not fit. */
export function compileSchema(schema: Record<string, unknown>): (input: unknown) => void {
  const Draft = String(schema.$schema).includes('draft-07') ? Ajv : Ajv2020;
  const ajv = validators.get(Draft) ?? validatorOf(Draft);
  validators.set(Draft, ajv);
  const fits = ajv.compile(schema);
  return (input) => {
    if (fits(input)) return;
    const extra = fits.errors?.[0]?.params.additionalProperty;
    const problem = ajv.errorsText(fits.errors, { dataVar: 'input' }) + (extra ? ` (${extra})` : '');
    throw new Error(`The input does not fit the tool's schema: ${problem}.`);
  };
}
