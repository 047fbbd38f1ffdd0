import { ListToolsResultSchema } from '@modelcontextprotocol/sdk/types.js';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { expect } from 'chai';
import { offersOf } from '../../../broker/worker/mcp-tools.ts';

const offerOf = (input) => offersOf([{ name: 't', description: '', input }], 'ask_person')[0];
const namesOf = (names) =>
  offersOf(
    names.map((name) => ({ name, description: '', input: {} })),
    'ask_person',
  ).map(({ listing }) => listing.name);

describe("a tool's offer over MCP", () => {
  it('takes just what the tool takes, in a form that clients accept', () => {
    const word = { type: 'string' };
    for (const [schema, good, bad] of [
      [{ enum: ['on', 'off'] }, 'on', 'dim'],
      [{ anyOf: [word, { type: 'null' }] }, null, 1],
      [{ type: 'array', items: { $ref: '#/$defs/word' }, $defs: { word } }, ['a'], [1]],
      [{ type: 'array', items: { anyOf: [word, { $ref: '#' }] } }, [['a']], [[1]]],
      [{ type: 'array', prefixItems: [word, { $ref: '#/prefixItems/0' }] }, ['a', 'b'], ['a', 1]],
      [{ properties: { x: true, y: false } }, { x: 1 }, { y: 1 }],
    ]) {
      const { listing, inputOf } = offerOf(schema);
      const sent = JSON.parse(JSON.stringify({ tools: [listing] }));
      const [{ inputSchema }] = ListToolsResultSchema.parse(sent).tools;
      const fits = new Ajv2020({ strict: false }).compile(inputSchema);
      const argsFor = (input) => (inputSchema.required ? { input } : input);
      expect([fits(argsFor(good)), fits(argsFor(bad))], JSON.stringify(schema)).to.eql([true, false]);
      expect(inputOf(argsFor(good))).to.eql(good);
    }
  });

  it('has a name that stays distinct once a client has replaced its dots', () => {
    expect(namesOf(['db.read', 'db.write'])).to.eql(['db.read', 'db.write']);
    expect(namesOf(['db.read', 'db_read', 'db_read-2'])).to.eql(['db.read-3', 'db_read', 'db_read-2']);
    expect(namesOf(['a.b_c', 'a_b.c', 'ask.person'])).to.eql(['a.b_c', 'a_b.c-2', 'ask.person-2']);
  });
});
