// The long log's text repeats a good deal. These logs are made of this project's own files, each part of them once.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Caller } from './caller.ts';
import { heading, ratio } from './measure.ts';
import { type Stage, writers } from './peers.ts';

export const QUARTER = { atMost: 0.25 };

function filesOf(name: string, ending: string): [path: string, text: string][] {
  const folder = join(import.meta.dirname, '../..', name);
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((path) => path.endsWith(ending));
  return paths.map((path) => [join(name, path), readFileSync(join(folder, path), 'utf8')]);
}

function piecesOf(files: [string, string][]): string[] {
  return files.flatMap(([, text]) => text.match(/.{1,275}/gsu) ?? []);
}

async function source(writer: Caller): Promise<void> {
  const steps = piecesOf(filesOf('core', '.ts')).map((text) => ({ text }));
  while (steps.length > 0) await writer.post('/steps', steps.splice(0, 100));
}

/** In each turn it says something, pays for that, and reads a file. In every third it runs tests too. */
async function agent(writer: Caller): Promise<void> {
  const prose = piecesOf(filesOf('docs', '.md'));
  const tests = filesOf('test', '.test.ts');
  let calls = 0;
  async function use(tool: string, input: object, output: string): Promise<void> {
    const key = `call-${calls++}`;
    await writer.post('/report/call', { tool, input, key });
    await writer.post('/report/result', { key, ok: true, output });
  }
  for (const [turn, [path, text]] of filesOf('core', '.ts').entries()) {
    await writer.post('/step', { text: prose[turn % prose.length] });
    const tokens = { input: text.length, output: turn };
    await writer.post('/cost', { cents: text.length / 10_000, what: 'model', model: 'large', tokens });
    await use('Read', { path }, text);
    if (turn % 3 > 0) continue;
    const [file, test] = tests[turn % tests.length] as [string, string];
    const passed = [...test.matchAll(/ it\('(.*)'/g)].map(([, title]) => `    ✔ ${title}\n`);
    await use('Bash', { command: `npx mocha ${file}` }, `${passed.join('')}\n  ${passed.length} passing\n`);
  }
}

export async function archiveSizes(stage: Stage): Promise<void> {
  heading('Archives of text that does not repeat');
  for (const [label, write] of Object.entries({ 'Steps of source text': source, 'An agent that reads code': agent })) {
    const box = await stage.box();
    await write(new Caller((await writers(box, 1))[0] as string));
    const { bytes, packedBytes } = (await box.api('POST', '/api/archive', {})).json.archive;
    ratio(label, packedBytes / 1e6, ' MB', 'its lines', bytes / 1e6, QUARTER);
    await box.close();
  }
}
