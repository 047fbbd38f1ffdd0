#!/bin/sh
# Run by npm before it packs the package, and after it installs a checkout.
set -e

# To install a git URL, npm builds it in a temporary clone with a second `npm install`. Before npm 12, that one
# inherits --global, and so puts a link to the clone where the package belongs. The link would dangle, so a real copy
# must take its place.
target=$npm_config_global_prefix/lib/node_modules/$npm_package_name
if [ -n "$_PACOTE_NO_PREPARE_" ] && [ -L "$target" ] && [ "$target" -ef . ]; then
  rm "$target"
  sh scripts/ready.sh
  npm install --global --install-links --ignore-scripts . >&2
else
  sh scripts/ready.sh
fi
