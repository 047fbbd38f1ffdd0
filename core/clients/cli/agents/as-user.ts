import { sudoUid } from '../toolchains/caller.ts';

/**
 * Runs `work`, which must be synchronous, with the rights of the user who typed the command. Under sudo, no link of theirs
 * can then lead to a file that only root may read.
 */
export function asUser<T>(work: () => T): T {
  const uid = sudoUid();
  if (uid === undefined) return work();
  const [gid, ownGid = 0, ownGroups = []] = [
    Number(process.env.SUDO_GID ?? uid),
    process.getegid?.(),
    process.getgroups?.(),
  ];
  process.setgroups?.([gid]);
  process.setegid?.(gid);
  process.seteuid?.(uid);
  try {
    return work();
  } finally {
    process.seteuid?.(0);
    process.setegid?.(ownGid);
    process.setgroups?.(ownGroups);
  }
}
