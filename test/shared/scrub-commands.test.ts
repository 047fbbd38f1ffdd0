import { expect } from 'chai';
import fc from 'fast-check';
import { CREDENTIAL_MASK, Scrubber } from '../../shared/scrub/scrubber.ts';

const scrubber = new Scrubber({ values: [], credentials: [] });
/** As Claude Code hands a command to its shell. */
const evaluated = (command: string) => `source snapshot.sh && eval '${command.replaceAll("'", `'"'"'`)}' < /dev/null`;
const FORMS = [(command: string) => command, evaluated, (command: string) => JSON.stringify({ command })];

describe('passwords in a command that is written as text', () => {
  // § stands for a password, and all else must stay.
  const commands = [
    'curl -s -u name:§ https://example.com/ | jq .',
    `curl -w '%{http_code}\\n' -H "A: b; c" \\\n  --user 'name:§' https://example.com/?a=1&b=2`,
    'cd shop && PGPASSWORD=§ psql -h db -U shop',
    `PGPASSWORD='§' psql; MYSQL_PWD="§" mysql`,
    'export DB_PASSWORD=§\nmake migrate',
    'API_TOKEN=§; ./deploy',
    'docker run -u 1000:1000 -p 80:80 -e MYSQL_ROOT_PASSWORD=§ mysql',
    `mysql -e "SELECT 1; SELECT 2" -u root -p§ shop; mysqldump -p'§' shop>out`,
    'sshpass -p § ssh -p 2222 host',
    'docker login -u name -p § registry.example\nmkdir -p build/output',
    `tool --password § --password=§ --token "§" "--api-key=§" --clientSecret '§'`,
    'Run `tool --token §` again.',
    'true&&PGPASSWORD=§ "psql"; docker run --env=DB_PASS=§ image',
    'export A=1 PGPASSWORD=§\ntool --password \\\n  § --password  §',
    `docker login -u 'CORP\\bob' -p §; curl -d '${'a b'.repeat(2000)}' -u 12345:§`,
    'mysqldump shop users -uroot -p§; mysql "$DB" -p§',
    `curl -d '{"a":"b;c"}' $(echo a | tr a b) -Iu admin:§ host`,
    'ENCRYPTION_KEY=§ app --signing-key §',
    'curl -o "$(basename "$url")" -u me:§ h; mysql -h "$(cat "$f")" -p§',
    `curl "h?a="$x"&b=2" h?a=1'&'b=2 -u me:§`,
    `curl -sw'\\n%{http_code}' -d's=1' -u me:§ h; mysql -Ne"\nselect 1;" -p§`,
    'curl -d "{"a":"b"}" -u me:§ h',
    'curl -T <(cat a | gzip) -u me:§ h',
    'curl -d @<(echo "done :)") -u me:§ h; curl -d $(echo $(date) | tr a b) -u me:§ h',
    'curl -d "$(jq -n "$(cat f)")" -u me:§ h; curl -d "$(jq -n "$(cat "$f")")" -u me:§ h',
    'echo "Trying curl again"\ncurl "https://h/" -u bob:§',
    'echo "Running mysql -e check" && mysql -e "SELECT 1;" -u root -p§',
    `echo 'try curl "x"'; curl 'https://h/?a&b' -u bob:§`,
    `# curl doesn't follow redirects\ncurl -L 'https://h/?a=1&b=2' -u bob:§`,
    `curl -d'\n{"a": "'"$A"'",\n "b": '"$B"'\n}' -u bob:§`,
    'curl 2>&1 -u bob:§ h; curl h &>log -u bob:§; curl -H X:`a | b` -u bob:§',
    `curl -d "it's" -u bob:§`,
    'curl -u \\\n  bob:§; sshpass \\\n  -p § ssh host',
    'tool --password\t§ or pass `--password=§`.',
    'sshpass -P Pass -p § ssh host; docker --config c login -p §',
    `export A="b c" PGPASSWORD=§\ntool --password $'§'`,
  ];
  for (const command of commands) {
    it(command.slice(0, 100), () => {
      for (const form of FORMS) {
        const hidden = scrubber.scrub(form(command.replaceAll('§', 'p4$s:w=rd!')));
        expect(hidden).to.equal(form(command.replaceAll('§', CREDENTIAL_MASK)));
        expect(scrubber.scrub(hidden)).to.equal(hidden);
      }
    });
  }

  it('hides the same in a script, whatever stands before and after', () => {
    const others = [
      'echo "docker login ok"',
      `echo 'mysql -e failed'`,
      `sh -c 'curl -s host'`,
      `# curl won't retry`,
      'mkdir -p build/output',
      'date -u +%H:%M:%S',
      'go test -parallel 4',
      `echo "it's done"`,
    ];
    const line = fc.oneof(fc.constantFrom(...commands), fc.constantFrom(...others));
    const property = fc.property(fc.array(line, { maxLength: 6 }), fc.constantFrom(...FORMS), (lines, form) => {
      const script = (value: string) => form(lines.join('\n').replaceAll('§', value));
      expect(scrubber.scrub(script('Zq7rosebud'))).to.equal(script(CREDENTIAL_MASK));
    });
    fc.assert(property, { seed: 7, numRuns: 2000 });
  });

  it('follows a command past an escaped quote, and leaves a sentence', () => {
    for (const form of FORMS) {
      const script = (value: string) => form(`curl -d $'a\\'b' -u me:${value} h`);
      expect(scrubber.scrub(script('Zq7rosebud'))).to.equal(script(CREDENTIAL_MASK));
    }
    expect(scrubber.scrub('curl $(tr -d \\") "a)" -u me:Zq7rosebud h')).to.include(`me:${CREDENTIAL_MASK} h`);
    expect(scrubber.spans('pass --password followed by it')).to.eql([]);
  });

  it('hides a plain word where a password belongs, and the whole of a quoted or escaped one', () => {
    for (const value of [
      'swordfish',
      `'a;b&c|d(e)'`,
      `'$Zq08pass'`,
      `'correct horse staple'`,
      'my_Zq09pass',
      'admin',
      'SWORDFISH',
      `'Zq7$(rosebud'`,
      `'&Zq7w'`,
      `'+Zq7/w=='`,
      `'Zq7\\w"x'`,
      'sword\\!fish',
    ]) {
      for (const command of ['tool --password §', 'mysql -p§', 'PGPASSWORD=§ psql']) {
        const mask = value.startsWith("'") ? `'${CREDENTIAL_MASK}'` : CREDENTIAL_MASK;
        expect(scrubber.scrub(command.replace('§', value))).to.equal(command.replace('§', mask));
      }
    }
  });

  it('hides a word of the manuals where it stands in a command', () => {
    for (const command of [
      'tool --password §',
      'tool --password § shop',
      'cd shop && ./deploy --user me --password § --now',
      'tool \\\n  --password § shop',
      'command: >\n  tool\n  --password §\n  --user me',
      'sshpass -p § ssh host',
      'You can run tool --password § to log in.',
    ]) {
      for (const form of FORMS) {
        for (const word of [
          'with',
          'work',
          'secret',
          'Field',
          'lily',
          'settings',
          'required',
          'must',
          'should',
          'cannot',
        ]) {
          expect(scrubber.scrub(form(command.replace('§', word)))).to.equal(
            form(command.replace('§', CREDENTIAL_MASK)),
          );
        }
      }
    }
  });

  it('hides a password that ends a sentence', () => {
    expect(scrubber.scrub('Log in with --password butterfly.')).to.equal(`Log in with --password ${CREDENTIAL_MASK}`);
  });

  it('hides the whole of a password that holds its own quote or a backslash', () => {
    const values = [`'Zq7a'\\''rosebud'`, '"Zq7a\\"rosebud"', '"Zq7a\\rosebud"', '"Zq7a\\\\rosebud"'];
    for (const value of values) {
      for (const command of ['tool --password §', 'PGPASSWORD=§ psql']) {
        for (const form of FORMS) {
          const mask = value[0] + CREDENTIAL_MASK + value[0];
          expect(scrubber.scrub(form(command.replace('§', value)))).to.equal(form(command.replace('§', mask)));
        }
      }
    }
  });

  it('hides the whole of a password whose quote opens before its name', () => {
    for (const command of [
      `curl -u 'bob:§' host`,
      `curl --user='bob:§' -u'bob:§'`,
      `docker run -e "DB_PASS=§" image`,
      `tool '--password=§'`,
    ]) {
      for (const form of FORMS) {
        for (const value of ['ab;Zq&07', 'red horse lamp']) {
          expect(scrubber.scrub(form(command.replaceAll('§', value)))).to.equal(
            form(command.replaceAll('§', CREDENTIAL_MASK)),
          );
        }
      }
    }
  });

  it('ends a command with the quotes around it', () => {
    const texts = [
      'echo "docker login ok"\nmkdir -p build/output\ndocker run -p 8080:80 nginx\necho "done"',
      `sh -c 'curl -s h'\ndate -u +%H:%M:%S\necho 'done'`,
      'Run `docker login host` and then `mkdir -p build/output`.',
      '{"command":"curl -u bob","timeout":120000}',
      '{"command":"curl -u $CREDS","description":"Fetch the page"}',
      '{"command":"docker login host"}\n{"command":"mkdir -p build/output"}',
    ];
    for (const text of texts) for (const form of FORMS) expect(scrubber.scrub(form(text))).to.equal(form(text));
  });

  it('leaves manuals, variables, source code and other options', () => {
    const texts = [
      'Pass --token to sign in. The --password option is read before --api-key <key> and --secret SECRET.',
      '  --password string   the password\n  --token=TOKEN   a token\n  --password[=name]',
      'tool --password "$DB_PASSWORD" --token $(cat token) --password-file /run/secret1 --no-password shop2024',
      'sort --key 2.1,2.10nr; tool --sort-key created_at --cache-key v1-linux-x64 --max-token 100000',
      'connect(password=db_pass1, token=token123 )\nconst TOKEN=lexer.next1();',
      'SHORT_SECRET=of-a-file\nSKIP_PASS=true make',
      'find /var/lib/mysql -print; docker run --name mysql -p3306:3306 mysql; mysql -p shop_database',
      'curl example.com && docker run -u 1000:1000 image && date -u +%H:%M',
      '# Starts mysql and waits\nssh -p2222 host; mysql -u root; go test -parallel 4',
      'We use mysql 8. Run go test -parallel 4. Never pass --password directly.',
      'curl example.com; docker run -u node:node image; docker build --secret id=npm,src=.npmrc .',
      `print("tool --password="+pw.strip()); run("--password="+pw+" x"); ls --password=''x;echo\${IFS}shown`,
      'sh -c "mysql -uroot -p\\$MYSQL_ROOT_PASSWORD; PGPASSWORD=\\$POSTGRES_PASSWORD psql"',
      '  --password            Database password\nerror: --password required\nPASS=1520 FAIL=0',
      'gcc -I/usr/include/mysql -pthread x.c; docker run --name mysql -p127.0.0.1:3306:3306 mysql',
      `command = "--password '" + pw + "'"; help = "--password=VALUE sets the password"`,
      `ssh host 'DB_PASS=a rm work'; mysql -pPASSWORD; tool --password "ab$(cat<"file")"`,
      `  -p, --password string   Password\nthrow new Error('--password requires a value')`,
      'feat: add --password flag\nmysql: --password requires an argument\n  --password string',
      'fatal: --password required\n// --password required\n- --password cannot be empty',
      'Flag --password cannot be used here\ntool: --password must not be empty',
      '# --password must be set\necho "--password required"\nUse the --password setting.',
      'rsync -u host:folder/file .; tar -pxvf file; git log -pretty',
    ];
    for (const text of texts) expect(scrubber.scrub(text)).to.equal(text);
  });

  it('lets no command hide behind a password', () => {
    for (const rest of [';rm', '&&rm', '|sh', ' rm', '\nrm', '`rm`', '>file']) {
      expect(scrubber.scrub(`tool --password=hunter2${rest}`)).to.equal(`tool --password=${CREDENTIAL_MASK}${rest}`);
    }
  });

  it('is no reason to refuse a spec or to change a reply', () => {
    expect(scrubber.holdsSecret('mysql -phunter2')).to.equal(false);
  });

  it('hides what only looks like a variable or a word', () => {
    for (const [command, password] of [
      [`psql --password '§' shop`, '$ecret123'],
      [`curl -u 'me:§' host`, '$ecr3t'],
      ['sshpass -p § ssh host', 'hello'],
      ['docker login -p § -u name', 'hello'],
      ['tool --password § && make', 'qwert'],
    ]) {
      for (const form of FORMS) {
        const text = form(command.replace('§', () => password));
        expect(scrubber.scrub(text)).to.equal(form(command.replace('§', CREDENTIAL_MASK)));
      }
    }
    for (const text of [
      'psql --password "$secret1"',
      "psql --password '$password'",
      'Use sshpass -p with ssh to log in.',
      `ssh h "mysql -p'$PASS2' db"`,
    ]) {
      expect(scrubber.scrub(text)).to.equal(text);
    }
  });
});
