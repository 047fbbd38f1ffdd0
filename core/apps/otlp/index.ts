import type { App, ReaderBox } from '../types.ts';
import { SECRETS, SETTINGS } from './receiver.ts';
import { Shipper } from './shipper.ts';
import { READ_FIELDS } from './spans.ts';

/** Each time that the app is enabled it gets a new `box`, and may start from another position. */
const shippers = new WeakMap<ReaderBox, Shipper>();

function shipperOf(box: ReaderBox): Shipper {
  const shipper = shippers.get(box) ?? new Shipper(box);
  shippers.set(box, shipper);
  return shipper;
}

export default {
  name: 'otlp',
  secrets: SECRETS,
  settings: SETTINGS,
  logReaders: [{ name: 'otlp', fields: READ_FIELDS, readBatch: (events, box) => shipperOf(box).ship(events) }],
} satisfies App;
