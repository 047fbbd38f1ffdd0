import { build, type Metafile } from 'esbuild';

const PAGE = 'core/clients/portal';

/** Writes dist/portal: one page, one script, one style sheet and an icon. */
export async function buildPortal(): Promise<{ metafile: Metafile }> {
  return build({
    entryPoints: {
      index: `${PAGE}/index.html`,
      icon: `${PAGE}/icon.svg`,
      portal: `${PAGE}/main.tsx`,
      style: `${PAGE}/styles/index.css`,
    },
    loader: { '.html': 'copy', '.svg': 'copy' },
    outdir: 'dist/portal',
    bundle: true,
    format: 'esm',
    target: 'es2023',
    minify: true,
    metafile: true,
    logLevel: 'warning',
  });
}
