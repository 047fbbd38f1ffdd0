// The sandbox's work that gives the core open descriptors, and so must stay in the core's process.
export { holdDisk } from './disk/open.ts';
export { openNetwork } from './network/open.ts';
export { copyToolchains } from './toolchains/share.ts';
