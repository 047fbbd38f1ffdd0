import * as fs from 'node:fs';

export function mountTable(encoding: BufferEncoding = 'utf8') {
  const unescaped = (field = '') =>
    field.replace(/\\(\d{3})/g, (_, octal) => String.fromCharCode(Number(`0o${octal}`)));
  return fs
    .readFileSync('/proc/self/mountinfo', encoding)
    .trimEnd()
    .split('\n')
    .map((line) => {
      const fields = line.split(' ');
      return { root: unescaped(fields[3]), point: unescaped(fields[4]), type: fields.at(-3), options: fields.at(-1) };
    });
}
