import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { ifVisible } from './kinds.ts';

const NAMES = [
  /\.?(npmrc|yarnrc(\.yml)?|pnpmrc|bunfig\.toml)/,
  /\.?(pip\.(conf|ini)|pypirc|uv\.toml|auth\.toml|condarc(\.d)?|mambarc|conda-meta|activate\.d)/,
  /\.?(netrc|git-credentials|credentials(\.(toml|json|ya?ml))?|gemrc)|_netrc|gradle\.properties|settings\.xml/,
  /\.(env(rc|\..*)?|ssh|gnupg|aws|docker|kube|git)|id_(rsa|ecdsa|ed25519)/,
];
const CREDENTIAL = new RegExp(`^(${NAMES.map(({ source }) => source).join('|')})$`);

/** These hold a toolchain's code, in many thousands of files. No tool looks for its settings in them. */
const CODE = /^(lib(64|exec)?|include|share|src|pkgs?|test|man|node_modules|site-packages|python\d.*)$/;
/** Enough for `<tool>/<version>/etc/npmrc` in a version manager's folder. */
const MOST_DEPTH = 4;
const MOST_FOLDERS = 20_000;
/** npm also reads settings from its own package, which lies among the code. */
const WAY_TO_NPM = /\/(lib|lib\/node_modules|node_modules\/npm)$/;

export const isCredentialName = (name: string): boolean => CREDENTIAL.test(name);

/**
 * The files and folders in a part of a toolchain in which tools keep credentials. Links are not followed.
 * Undefined if it has too many folders to look through.
 */
export function credentialsIn(part: string): string[] | undefined {
  const found: string[] = [];
  const queue = [{ folder: part, depth: CODE.test(basename(part)) ? MOST_DEPTH : 1 }];
  for (const { folder, depth } of queue) {
    if (queue.length > MOST_FOLDERS) return undefined;
    for (const entry of ifVisible(() => fs.readdirSync(folder, { withFileTypes: true })) ?? []) {
      const path = join(folder, entry.name);
      if (isCredentialName(entry.name)) {
        if (!entry.isSymbolicLink()) found.push(path);
      } else if (entry.isDirectory()) {
        if (WAY_TO_NPM.test(path)) queue.push({ folder: path, depth: MOST_DEPTH });
        else if (depth < MOST_DEPTH && !CODE.test(entry.name)) queue.push({ folder: path, depth: depth + 1 });
      }
    }
  }
  return found;
}
