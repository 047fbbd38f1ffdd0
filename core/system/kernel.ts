// The kernel's numbers and calls that Node lacks, and that several parts of the core use.
import { declare } from './libc.ts';

export const O_PATH = 0o10000000;
/** Sockets, epoll and eventfd have the same flag under other names. */
export const O_CLOEXEC = 0x80000;
export const AT_FDCWD = -100;
export const AT_EMPTY_PATH = 0x1000;
export const [AF_INET, AF_INET6] = [2, 10];

export const ioctl = declare('int ioctl(int fd, ulong request, void *argument)');
export const ioctlValue = declare('int ioctl(int fd, ulong request, long value)');
export const mknod = declare('int mknod(const char *path, uint mode, uint64_t device)');
export const mount = declare(
  'int mount(const char *from, const char *to, const char *type, ulong flags, const char *data)',
);
export const openIn = declare('int openat(int folder, void *name, int flags, uint mode)');
export const setTimes = declare('int futimens(int fd, void *times)');
