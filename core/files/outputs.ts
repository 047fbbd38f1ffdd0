// Guesses which files a build has made.
import { chunkOf } from './content.ts';
import type { RawPath } from './tree.ts';
import type { Ignored } from './view/ignored.ts';

/** As far as git looks for a zero byte. */
const SNIFFED_BYTES = 8000;
/** Pictures, fonts and the like are binary, and are sources all the same. */
const ASSET = /\.(png|jpe?g|gif|webp|ico|ttf|otf|woff2?|wav|mp[34])$/i;
/** People have git ignore their own settings, such as `config.h` or `local.mk`. */
const CODE = /\.(c|cc|cpp|h|hh|hpp|mk|cmake)$/;

export const isIgnoredOutput = (ignored: Ignored, path: RawPath): boolean =>
  ignored.has(path, false) && !CODE.test(path);

export const isBinaryOutput = (path: RawPath, fd: number): boolean =>
  !ASSET.test(path) && chunkOf(fd, 0, SNIFFED_BYTES).includes(0);
