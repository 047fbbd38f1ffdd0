/** The box's own folder in a confined task. */
export const INSIDE = {
  root: '/box',
  work: '/box/work',
  home: '/box/home',
  /** tasks/<id>, for the socket in it. */
  task: '/box/task',
  bin: '/box/bin',
  /** Holds `boxlog` alone, for a PATH on which another would be found first. */
  ownBin: '/box/own',
  dist: '/box/dist',
  node: '/box/node',
};

/**
 * Where the task's root stands in its mount namespace. It is below the top, because the kernel lets no process in a
 * chroot make a user namespace.
 */
export const TASK_ROOT = '/task';

export const KERNEL_FOLDERS = ['/proc', '/sys', '/dev'];
export const SYSTEM_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
