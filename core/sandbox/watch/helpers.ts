// Which programs are the box's own, and so stay out of the record.
import { INSIDE } from '../inside.ts';

const BOXLOG = [`${INSIDE.bin}/boxlog`, `${INSIDE.ownBin}/boxlog`];
const NODE = `${INSIDE.node}/bin/node`;
const OWN_SCRIPT = new RegExp(`^${INSIDE.dist}/(boxlog|task/[\\w-]+)\\.cjs$`);
/** With these, a helper could be made to run other code. */
const LOADS_CODE = /^(LD_|BASH_FUNC_|GCONV_PATH=|OPENSSL_(CONF|MODULES|ENGINES)=|NODE_(OPTIONS|PATH|COMPILE_CACHE)=)/;

/** It goes by whole paths in folders that no task can write, and never by a name. */
export function isHelper(path: string, argv: string[]): boolean {
  return BOXLOG.includes(path) || (path === NODE && OWN_SCRIPT.test(argv[1] ?? ''));
}

/** Those of these `NAME=value` pairs that make a program load code. */
export function codeVariables(variables: string[]): string[] {
  return variables.filter((variable) => LOADS_CODE.test(variable));
}
