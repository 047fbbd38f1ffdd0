import { expect } from 'chai';
import { describeEvent, formatCents, visible } from '../../shared/text.ts';

describe('text for people', () => {
  it('spells out whatever moves the cursor, turns text round or shows as nothing', () => {
    expect(visible('a\x1b[2J\r\n\x9b\u202e\u2066\u061c\u200b\u2028\u3164\u034f\u{e0041}')).to.equal(
      'a\\u001b[2J\\r\\n\\u009b\\u202e\\u2066\\u061c\\u200b\\u2028\\u3164\\u034f\\udb40\\udc41',
    );
  });

  it('leaves writing and emoji alone', () => {
    const text = 'café 密码 שלום می‌خواهم 👩‍💻 ❤️';
    expect(visible(text)).to.equal(text);
  });

  it('shows fractions of a cent', () => {
    expect([0, 1250, 0.25].map(formatCents)).to.eql(['$0.00', '$12.50', '$0.0025']);
  });

  it('describes what the box saw', () => {
    const described = [
      { type: 'exec', path: '/bin/sh', argv: ['sh', '-c', 'a b', ''] },
      { type: 'exec', path: '/bin/cc', count: 40 },
      { type: 'net.traffic', host: 'a:1', connections: 1, sentBytes: 2048, receivedBytes: 0 },
      { type: 'model.result', status: 0, ms: 12, error: 'cut off' },
      { type: 'keep', result: 'kept', count: 900, changes: [], who: { by: 'ada', via: 'admin' } },
    ].map((event) => describeEvent(event));
    expect(described).to.eql([
      '/bin/sh  sh -c "a b" ""',
      '/bin/cc  40 times',
      'a:1  1 new connection  2 KiB sent  0 B received',
      'no reply  12 ms  cut off',
      'kept  900 changed  by ada (via admin)',
    ]);
  });

  it('describes an event from elsewhere, whatever it lacks', () => {
    for (const type of [
      'task.created',
      'approval.asked',
      'approval.answered',
      'tool.result',
      'keep',
      ...['exec', 'model.call', 'model.result', 'cost', 'net.traffic', 'net.blocked'],
      'note',
      'constructor',
    ]) {
      expect(describeEvent({ type, spec: null, approval: 5, by: { toString: 1 } })).to.be.a('string');
    }
    expect(describeEvent({ seq: 1, type: 'other', who: 'me' })).to.equal('{"who":"me"}');
  });
});
