/** A broker sent what no working one does. It is replaced. */
export class BrokenBroker extends Error {}
