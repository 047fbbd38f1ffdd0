import * as fs from 'node:fs';
import { Ajv } from 'ajv';
import { expect } from 'chai';
import { parseProject } from '../../../../core/clients/cli/project/file.ts';
import { PROJECT_SCHEMA_PATH, projectFile } from '../../../../scripts/openapi/project-file.ts';

const PROJECT = { folder: '.', limits: { processes: 99 }, profiles: { offline: { hosts: [], env: { B: 'profile' } } } };

describe('the text of a boxlog.json', () => {
  const parse = (text) =>
    parseProject({ path: 'boxlog.json', bytes: Buffer.from(text) }).catch(({ message }) => message);

  it('may have a BOM and CRLF', async () => {
    expect(await parse(`\ufeff${JSON.stringify(PROJECT, null, 2).replaceAll('\n', '\r\n')}`)).to.deep.equal(PROJECT);
  });

  it('names the line and the field that are wrong', async () => {
    for (const [text, cause] of [
      ['{\r\n"title": "a",\r\n"host": []}', 'Line 3: It has an unknown field: host'],
      ['{"profiles": {"a": {\n"limits": {\n"processes": "9"}}}}', 'Line 3: "profiles.a.limits.processes" must be a'],
      ['{"hosts": ["a.example",\n"https://b.example/x"]}', 'Line 2: "hosts.1" cannot be used'],
      ['{"hosts": [],\n"hosts": ["a.example"]}', 'Line 2: "hosts" is given twice'],
      ['{\n"title": "a"\n"prompt": "b"}', 'Line 3: It is not valid JSON (comma expected)'],
      ['{\n// why\n}', 'Line 2: It is not valid JSON'],
      ['{"git":\n{"name": "a"}}', 'Line 2: "git.email" is missing'],
      ['[]', 'Line 1: It must be an object'],
    ]) {
      expect(await parse(text)).to.include(cause);
    }
  });

  it('has a JSON Schema that is up to date, and agrees', () => {
    const schema = JSON.parse(fs.readFileSync(PROJECT_SCHEMA_PATH, 'utf8'));
    expect(schema).to.deep.equal(projectFile());
    const check = new Ajv({ strict: false }).compile(schema);
    expect([PROJECT, { host: [] }, { limits: { processes: '9' } }].map((file) => check(file))).to.deep.equal([
      true,
      false,
      false,
    ]);
  });
});
