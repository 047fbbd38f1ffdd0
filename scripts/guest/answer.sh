#!/bin/sh
# Runs in the guest, from the disk that holds the package. It installs that, and then runs each script that comes on the
# second serial port. A script and its output are each one line of base64.
ln -s /opt/node /usr/local/bin/node
ln -s /opt/boxlog/dist/boxlog.cjs /usr/local/bin/boxlog
useradd --create-home --shell /bin/bash ada
echo 'ada ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ada
systemctl start systemd-logind systemd-user-sessions

exec <>/dev/ttyS1 >&0
stty raw -echo
echo ready
while read -r script; do
  echo "$script" | base64 -d >/run/script
  # A new file each time, since a process that a script leaves running keeps the old one.
  rm -f /run/output
  sh -e /run/script </dev/null >/run/output 2>&1
  echo "$? $(base64 -w0 /run/output)"
done
