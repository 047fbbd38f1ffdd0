import { expect } from 'chai';
import fc from 'fast-check';
import { Refusal } from '../../../shared/errors.ts';
import { formatTarget, listingOf, parseHosts, parseTarget } from '../../../shared/hosts.ts';

describe('hosts entries', () => {
  for (const [entry, target, listing] of [
    ['example.com', 'example.com:443', 'broad'],
    ['example.com', 'example.com:22', 'broad'],
    ['example.com', 'www.example.com:443', 'none'],
    ['example.com', 'example.com.other.test:443', 'none'],
    ['example.com:443', 'example.com:443', 'exact'],
    ['example.com:443', 'example.com:80', 'none'],
    ['Example.COM.', 'eXample.com:80', 'broad'],
    ['example.com:80', 'EXAMPLE.com.:080', 'exact'],
    ['*.example.com', 'a.example.com:443', 'broad'],
    ['*.example.com', 'a.b.example.com.:443', 'broad'],
    ['*.example.com', 'example.com:443', 'none'],
    ['*.example.com', 'notexample.com:443', 'none'],
    ['bücher.example', 'xn--bcher-kva.example:443', 'broad'],
    ['*.BÜCHER.example', 'a.xn--bcher-kva.example:443', 'broad'],
    ['my_service:80', 'my_service:80', 'exact'],
    ['127.0.0.1:80', '2130706433:80', 'exact'],
    ['127.0.0.1:80', '0x7f.1:80', 'exact'],
    ['127.0.0.1:80', '0177.0.0.01.:80', 'exact'],
    ['127.0.0.1:80', '[::ffff:127.0.0.1]:80', 'exact'],
    ['127.0.0.1:80', 'localhost:80', 'none'],
    ['[::1]:80', '[0:0:0:0:0:0:0:1]:80', 'exact'],
    ['2001:DB8::1', '[2001:db8:0::1]:443', 'broad'],
    ['[2001:db8::1]', '[2001:db8::2]:443', 'none'],
  ]) {
    it(`${entry} lists ${target}: ${listing}`, () => {
      expect(listingOf(parseHosts([entry]), parseTarget(target))).to.equal(listing);
    });
  }

  it('takes the closest of several entries', () => {
    const rules = parseHosts(['*.corp.test', 'db.corp.test', 'db.corp.test:5432']);
    expect(listingOf(rules, parseTarget('db.corp.test:5432'))).to.equal('exact');
  });

  it('refuses what is not a host, naming the entry and the forms', () => {
    const wildcards = ['*', '*.', '*example.com', 'a.*.com', '*.example.com:443', '*.10.0.0.1', '*.[::1]'];
    const ports = ['a:0', 'a:65536', 'a:', ':80', 'a:http', '8080'];
    const names = ['', ' a', 'a b', 'a,b', 'a\n', '.a', 'a..b', 'a/b', '10.0.0.0/8', '1.2.3.4.5', 'fe80::1%eth0'];
    for (const entry of [...wildcards, ...ports, ...names, 'a'.repeat(64)]) {
      expect(() => parseHosts(['fine.test', entry]), entry)
        .to.throw(Refusal, `Entry 2 of hosts, ${JSON.stringify(entry)}, is not a host. Write name`)
        .with.property('code', 'bad_request');
    }
  });

  it('says which part of a URL to give, and repeats no password', () => {
    expect(() => parseHosts(['https://me:hunter2@example.com:8443/v1'])).to.throw(
      /^Entry 1 of hosts is a URL: give only its host, example.com:8443\. /,
    );
    expect(() => parseHosts(['me:hunter2@example.com'])).to.throw(/^Entry 1 of hosts is not a host\. /);
  });

  it('writes any target as a short, plain entry that allows exactly that target', () => {
    const piece = fc.constantFrom(
      ...'a Z ü ß 0 0x7f 255 . 。 : :: [ ] ffff % @ / * - _ \t \0'.split(' '),
      'x'.repeat(60),
    );
    const host = fc.oneof(
      fc.string({ unit: piece, maxLength: 8 }),
      fc.domain(),
      fc.ipV4Extended(),
      fc.ipV6().map((address) => `[${address}]`),
    );
    const property = fc.property(host, (text) => {
      const target = parseTarget(text, 80);
      if (!target) return;
      const entry = formatTarget(target);
      expect(entry).to.match(/^[\w.:[\]-]{3,259}$/);
      expect(listingOf(parseHosts([entry]), target)).to.equal('exact');
    });
    fc.assert(property, { seed: 1, numRuns: 5000 });
  });
});
