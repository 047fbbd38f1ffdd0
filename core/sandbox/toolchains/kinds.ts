// Which paths make up a toolchain. Only the parts that are named here are ever shared, and never the folder above
// them, because that is where tools keep settings and credentials: pip.conf, .condarc, etc/npmrc, credentials.toml.
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { codeOf } from '../../../shared/errors.ts';

const OUT_OF_SIGHT = ['ENOENT', 'ENOTDIR', 'EACCES', 'ELOOP', 'ENAMETOOLONG', 'EINVAL', 'ENOTCONN', 'ESTALE'];

/** Undefined where there is nothing, or nothing that this process may see. A shell passes over those places too. */
export function ifVisible<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch (error) {
    if (OUT_OF_SIGHT.includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}

export const namesIn = (folder: string): string[] => ifVisible(() => fs.readdirSync(folder)) ?? [];
export const isBinFolder = (path: string): boolean => /^(s?bin|\.bin|condabin|shims)$/.test(basename(path));

interface Kind {
  /** An installation is of this kind if it has all of these. */
  marks: string[];
  parts: string[];
}

const MANAGER = ['bin', 'libexec', 'lib', 'shims', 'plugins', 'pyenv.d', 'rbenv.d', 'version', 'versions', 'installs'];
const UNIX = ['bin', 'sbin', 'lib', 'lib64', 'libexec', 'include', 'share'];
const CONDA_COMPILERS = ['x86_64-conda-linux-gnu', 'aarch64-conda-linux-gnu', 'compiler_compat'];

const KINDS = {
  venv: { marks: ['pyvenv.cfg'], parts: [...UNIX, 'pyvenv.cfg'] },
  conda: { marks: ['conda-meta'], parts: [...UNIX, ...CONDA_COMPILERS, 'condabin', 'ssl', 'go'] },
  node: { marks: ['bin/node'], parts: ['bin', 'lib/node_modules', 'include/node'] },
  pyenv: { marks: ['shims', 'versions'], parts: MANAGER },
  mise: { marks: ['shims', 'installs'], parts: MANAGER },
  volta: { marks: ['bin/volta-shim'], parts: ['bin', 'tools'] },
  rust: { marks: ['lib/rustlib'], parts: UNIX },
  rustup: { marks: ['toolchains', 'settings.toml'], parts: ['toolchains', 'settings.toml', 'update-hashes'] },
  go: { marks: ['pkg/tool', 'src/runtime'], parts: ['bin', 'pkg', 'src', 'lib', 'misc', 'go.env', 'VERSION'] },
  java: { marks: ['release', 'bin/java'], parts: ['bin', 'lib', 'jre', 'conf', 'include', 'jmods', 'release'] },
  maven: { marks: ['bin/m2.conf'], parts: ['bin', 'boot', 'lib', 'conf/logging'] },
  gradle: { marks: ['bin/gradle', 'lib/plugins'], parts: ['bin', 'lib'] },
  ruby: { marks: ['bin/ruby', 'lib/ruby'], parts: UNIX },
  homebrew: { marks: ['Cellar'], parts: [...UNIX, 'Cellar', 'opt'] },
} satisfies Record<string, Kind>;

/** Whether a Python itself is installed here. A virtual environment only leads to one. */
export function holdsPython(prefix: string): boolean {
  const lib = join(prefix, 'lib');
  return namesIn(lib).some((name) => /^(python|pypy)/.test(name) && fs.existsSync(join(lib, name, 'os.py')));
}

/** The parts of the toolchain that is installed in this folder. There are none if it holds no known kind. */
export function partsOf(prefix: string): string[] {
  const has = (name: string) => fs.existsSync(join(prefix, name));
  const names = Object.values(KINDS).flatMap(({ marks, parts }) => (marks.every(has) ? parts : []));
  if (holdsPython(prefix)) names.push(...UNIX);
  return [...new Set(names)].filter(has).map((name) => join(prefix, name));
}
