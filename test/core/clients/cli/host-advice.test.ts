import { expect } from 'chai';
import { adviceOnHost } from '../../../../core/clients/cli/run/host-advice.ts';

describe('the advice on a blocked host', () => {
  const namesFlag = (host) => adviceOnHost(host, '--host', ['listed.test:443', 'broad.test'], 7700).includes('--host');

  it('names the flag only where it can help', () => {
    const helped = ['other.test:22', 'listed.test:22', 'broad.test:5432', '10.0.0.5:5432', 'localhost:3000'];
    const notHelped = ['listed.test:443', 'localhost:7700', '[::1]:7700', '224.0.0.251:5353', '192.0.2.1:0'];
    expect([...helped, ...notHelped].filter(namesFlag)).to.eql(helped);
  });
});
