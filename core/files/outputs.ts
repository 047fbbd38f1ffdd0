// Guesses which files a build has made.
import { isBinary } from './content.ts';
import type { RawPath } from './tree.ts';
import type { Ignored } from './view/ignored.ts';

/** Pictures, fonts and the like are binary, and are sources all the same. */
const ASSET = /\.(png|jpe?g|gif|webp|ico|ttf|otf|woff2?|wav|mp[34])$/i;
/** People have git ignore their own settings, such as `config.h` or `local.mk`. */
const CODE = /\.(c|cc|cpp|h|hh|hpp|mk|cmake)$/;

const MAKEFILE = /^((GNU)?makefile(\.\w+)?|.+\.mk)$/i;
/** The files of other build tools that go by modification times. */
const BUILD_FILE = /^(build\.ninja|CMakeLists\.txt|meson\.build|Cargo\.toml)$/i;
/** The programs that read those files. */
const BUILD_TOOL = /^([bcg]?make|ninja(-build)?|samu|meson|cargo)$/;
/** Programs keep these up to date by themselves. */
const CACHE = /(^|\/)(__pycache__|\.\w+_cache)\//;

export const isMakefileName = (name: string): boolean => MAKEFILE.test(name);
export const isBuildFileName = (name: string): boolean => isMakefileName(name) || BUILD_FILE.test(name);
export const isBuildTool = (name: string): boolean => BUILD_TOOL.test(name);
export const isCache = (path: RawPath): boolean => CACHE.test(path);

export const isIgnoredOutput = (ignored: Ignored, path: RawPath): boolean =>
  ignored.has(path, false) && !CODE.test(path);

export const isBinaryOutput = (path: RawPath, fd: number): boolean => !ASSET.test(path) && isBinary(fd);
