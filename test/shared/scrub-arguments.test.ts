import { expect } from 'chai';
import { ARGUMENT_PASSWORD_CHARS, ARGUMENT_PASSWORDS } from '../../shared/limits.ts';
import { withoutPasswords } from '../../shared/scrub/arguments.ts';
import { CREDENTIAL_MASK, MASK, Scrubber } from '../../shared/scrub/scrubber.ts';

const scrubber = new Scrubber({ values: ['robot:in-the-vault'], credentials: [] });
const hide = (argv: string[]) => withoutPasswords(`/bin/${argv[0]}`, argv, scrubber);

describe("passwords in a program's arguments", () => {
  // X stands for a password, and all else must stay.
  const lines = [
    'curl -s -u name:X -uname:X --user name:X -su :X --proxy-user=name:X -u name host:80',
    'timeout 5 /usr/bin/curl -u name:X',
    'tool --password X --password=X --token X --api-key=X --db-pass X --clientSecret X file',
    'env PGPASSWORD=X TOKEN_LIMIT=5 SSH_KEY=/home/me/key psql --no-password shop',
    'docker run -u 1000:1000 -p 80:80 -e MYSQL_ROOT_PASSWORD=X mysql',
    'sshpass -p X ssh -p 22 host',
    'sshpass -P Pass -p X ssh host',
    'docker --config c login -p X',
    'sshpass -pX ssh -p22 host',
    'sshpass -f file ssh -p 22 host',
    'mysql -u root -pX shop',
    'mysqldump -p shop',
    'bash deploy.sh -c settings --token X',
    'busybox sh -c -- --token=;id',
    'sudo docker login -u name -p X registry.example',
    'docker login -u CORP\\nick -p X',
    'docker run --env=DB_PASS=X -eDB_PASS=X image',
    `curl -d ${'a'.repeat(1500)} -H ${'b'.repeat(5000)} -u 12345:X`,
    'mysqldump shop users orders -uroot -pX',
    'sort -u --key 2.1,2.10nr file',
    'mkdir -p folder',
    'tool --token-file path --password-stdin host --sort-key name --access restricted --token --verbose --token=',
    'python3 -c KEY=print(12345678)',
    'sh -ec -- --token=;id',
    'sh -c $1 env TOKEN=;id',
  ];
  for (const line of lines) {
    it(line.slice(0, 100), () => {
      const argv = line.replaceAll('X', 'p4$s:w=rd!').split(' ');
      expect(hide(argv).join(' ')).to.equal(line.replaceAll('X', CREDENTIAL_MASK));
    });
  }

  it('hides no text, no long word and only a few values', () => {
    for (const value of ['rm -r work', 'a\nb', 'x'.repeat(ARGUMENT_PASSWORD_CHARS + 1)]) {
      expect(hide(['tool', '--token', value])).to.include(value);
    }
    const shown = (count: number, word: string) => hide(Array(count).fill(word)).filter((one) => one === word).length;
    expect(shown(ARGUMENT_PASSWORDS + 2, '--token=x')).to.equal(2);
    expect(shown(3, `--token=${'x'.repeat(ARGUMENT_PASSWORD_CHARS / 2)}`)).to.equal(1);
  });

  it('hides a passphrase, but no script', () => {
    for (const line of [
      'env DB_PASS=X app',
      'env -i DB_PASS=X app',
      'sudo -E DB_PASS=X app',
      'docker run --env=DB_PASS=X',
    ]) {
      const argv = line.split(' ').map((word) => word.replace('X', 'red horse lamp'));
      expect(hide(argv).join(' ')).to.equal(line.replace('X', CREDENTIAL_MASK));
    }
    expect(hide(['tool', '--password', 'correct horse staple'])).to.eql(['tool', '--password', CREDENTIAL_MASK]);
    for (const argv of [
      ['tool', '--password', 'a; rm work'],
      ['sudo', 'su', '-c', 'DB_PASS=$p rm work'],
      ['sudo', 'ssh', 'host', 'DB_PASS=a rm work'],
    ]) {
      expect(hide(argv)).to.eql(argv);
    }
  });

  it('hides the whole of a secret that holds a password', () => {
    expect(hide(['curl', '-u', 'robot:in-the-vault'])).to.eql(['curl', '-u', MASK]);
  });
});
