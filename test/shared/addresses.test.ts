import { expect } from 'chai';
import fc from 'fast-check';
import { isPublicName, judgeAddress } from '../../shared/addresses.ts';

const machine = { addresses: ['93.184.216.34', '10.1.2.3', '2606:2800::5', 'fe80::1'], boxPort: 7700 };

/** The verdicts for a broad entry, an exact one, and an exact one that names the box's port. */
const verdicts = (address) => [
  judgeAddress(address, 443, false, machine),
  judgeAddress(address, 443, true, machine),
  judgeAddress(address, 7700, true, machine),
];

const KINDS = {
  public: {
    expected: ['allowed', 'allowed', 'allowed'],
    addresses: `1.1.1.1 9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 169.253.255.255
      223.255.255.255 93.184.216.35 2606:4700::1111 2001:4860::8888 ::ffff:1.1.1.1 64:ff9b::101:101 2002:101:101::1`,
  },
  private: {
    expected: ['needs-exact-entry', 'allowed', 'allowed'],
    addresses: `10.0.0.0 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.0 100.127.255.255 192.0.0.192 198.19.0.1
      240.0.0.1 168.63.129.16 fc00::1 fd00:ec2::254 fec0::1 2001::1 64:ff9b:1::1 ::ffff:a00:1 64:ff9b::10.0.0.1`,
  },
  'on this machine': {
    expected: ['needs-exact-entry', 'allowed', 'box-port'],
    addresses: `127.0.0.1 127.255.255.254 ::1 0:0:0:0:0:0:0:1 ::ffff:127.0.0.1 ::127.0.0.1 2002:7f00:1:: 10.1.2.3
      93.184.216.34 ::ffff:93.184.216.34 2606:2800:0::5`,
  },
  'out of reach': {
    expected: ['never', 'never', 'never'],
    addresses: `169.254.0.0 169.254.255.255 ::ffff:a9fe:1 64:ff9b::a9fe:1 fe80::1 FEBF::1 fe80::1%eth0 0.0.0.0 0.1.2.3
      :: ::ffff:0.0.0.0 224.0.0.1 239.255.255.255 255.255.255.255 ff02::1 localhost 0x7f.1`,
  },
};

describe('the address rules', () => {
  for (const [kind, { expected, addresses }] of Object.entries(KINDS)) {
    it(`know what is ${kind}`, () => {
      for (const address of addresses.split(/\s+/)) expect(verdicts(address), address).to.deep.equal(expected);
    });
  }

  it('judge an IPv4 address alike inside any IPv6 form', () => {
    const byte = fc.nat(255);
    const start = fc.oneof(fc.tuple(byte, byte), fc.constantFrom([10, 1], [127, 0], [169, 254], [192, 168], [0, 1]));
    const property = fc.property(start, byte, byte, ([a, b], c, d) => {
      fc.pre(a + b + c > 0);
      const dotted = [a, b, c, d].join('.');
      const groups = `${(a * 256 + b).toString(16)}:${(c * 256 + d).toString(16)}`;
      const forms = ['::ffff:', '::ffff:0:', '::', '64:ff9b::'].flatMap((prefix) => [prefix + dotted, prefix + groups]);
      for (const form of [...forms, `2002:${groups}::1`]) expect(verdicts(form), form).to.deep.equal(verdicts(dotted));
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  it("never take an address of this machine for a public one, nor open the box's port on it", () => {
    const property = fc.property(fc.oneof(fc.ipV4(), fc.ipV6()), (address) => {
      const own = { addresses: [address], boxPort: 7700 };
      expect(judgeAddress(address, 443, false, own)).not.to.equal('allowed');
      expect(judgeAddress(address, 7700, true, own)).not.to.equal('allowed');
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});

describe('a public name', () => {
  it('is any but localhost and an address that is not public', () => {
    const names = ['example.com', 'localhost.example.com', '8.8.8.8', 'localhost', 'a.localhost', '10.0.0.1', '::1'];
    expect(names.filter(isPublicName)).to.eql(names.slice(0, 3));
  });
});
