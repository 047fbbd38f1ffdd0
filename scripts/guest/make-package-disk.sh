#!/bin/sh
# Makes $1/package.img, with the Node at $2, this build and the libraries that it loads.
set -e

mkdir -p "$1/tree/boxlog"
cp "$2" "$1/tree/node"
cp scripts/guest/answer.sh "$1/tree"
libraries=$(node -p 'Object.entries(require("./package-lock.json").packages)
  .flatMap(([path, { dev }]) => (!dev && fs.existsSync(path) ? path : [])).join("\n")')
tar -c --dereference package.json dist deploy $libraries | tar -x -C "$1/tree/boxlog"
chmod -R a+rX "$1/tree"
mke2fs -q -t ext4 -O ^has_journal -d "$1/tree" "$1/package.img" 1G >/dev/null
rm -r "$1/tree"
