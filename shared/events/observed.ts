// What the box sees of a task for itself.

export interface ObservedEvents {
  'net.blocked': { host: string };
}
