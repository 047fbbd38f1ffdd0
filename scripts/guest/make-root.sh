#!/bin/sh
# Makes a small Debian system with systemd in the folder $1: root.img, vmlinuz and initrd.img. Needs root and mmdebstrap.
set -e

packages=linux-image-cloud-amd64,systemd-sysv,udev,dbus,libpam-systemd,sudo,e2fsprogs,git,procps,libstdc++6
mkdir -p "$1"
tree=$(mktemp -d "$1/tree.XXXXXX")
trap 'rm -rf --one-file-system "$tree"' EXIT
chmod 755 "$tree"
mmdebstrap --variant=apt --include="$packages" \
  --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
  bookworm "$tree" 'deb http://deb.debian.org/debian bookworm main'
cp "$tree"/boot/vmlinuz-* "$1/vmlinuz"
cp "$tree"/boot/initrd.img-* "$1/initrd.img"
rm -f "$tree/etc/resolv.conf"
echo guest >"$tree/etc/hostname"
echo '127.0.0.1 localhost guest' >"$tree/etc/hosts"
mke2fs -q -F -t ext4 -d "$tree" "$1/root.tmp" 8G
mv "$1/root.tmp" "$1/root.img"
