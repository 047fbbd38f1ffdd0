import { expect } from 'chai';
import { parseWhen } from '../../shared/when.ts';

const NOW = Date.parse('2027-03-01T12:00:00Z');

describe('a time as a person gives it', () => {
  it('is a date, a time, a day by name, or how long ago', () => {
    const meanings = {
      '2027-01-31': '2027-01-31T00:00:00Z',
      ' 2027-01-31 14:30 ': '2027-01-31T14:30:00Z',
      '2027-01-31T14:30:05.250Z': '2027-01-31T14:30:05.250Z',
      '2027-01-31T14:30:00+01:00': '2027-01-31T13:30:00Z',
      '2027-01-31T14:30:00 01:00': '2027-01-31T13:30:00Z',
      '2027-01-31t14:30-0530': '2027-01-31T20:00:00Z',
      '9:05': '2027-03-01T09:05:00Z',
      Yesterday: '2027-02-28T00:00:00Z',
      '2H': '2027-03-01T10:00:00Z',
      '1.5d ago': '2027-02-28T00:00:00Z',
      '999999999w': '1970-01-01T00:00:00Z',
    };
    for (const [text, time] of Object.entries(meanings)) expect(parseWhen(text, NOW), text).to.equal(Date.parse(time));
  });

  it('is nothing that could be read in two ways, or that no calendar has', () => {
    for (const text of [
      '',
      '5',
      '2027',
      '01/02/2027',
      '2027-02-30',
      '2027-13-01',
      '25:00',
      '2 months',
      '-2h',
      'constructor',
    ]) {
      expect(parseWhen(text, NOW), text).to.equal(undefined);
    }
  });
});
