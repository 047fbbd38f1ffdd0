// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are lines of shell scripts.
import { expect } from 'chai';
import { keysIn, replaceKeys, withoutKeys } from '../../../../core/sandbox/toolchains/written-keys.ts';

describe('a script without its keys', () => {
  it('has a stand-in for each way of writing one', () => {
    const lines = [
      'export API_KEY=#',
      'export API_KEY="#" # mine',
      "PGPASSWORD='#' psql\r",
      'TOKEN=${TOKEN:-#}',
      'export db_password=#',
      'set -gx DEPLOY_TOKEN #',
      'tool --api-key # --password=#',
      'curl -u me:# -H "X-Api-Key: #" "https://example.test/?token=#&a=b"',
      'curl -H "Authorization: Bearer #" https://me:#@example.test',
      'sshpass -p # ssh host; mysql -h db -p#',
      'const apiKey = \'#\', more = { "client_secret": "#" };',
      'os.environ["SERVICE_TOKEN"] = "#"; os.getenv("SERVICE_KEY", "#")',
    ];
    const filled = (value) => lines.map((line) => line.replace(/#(?! mine)/g, value));
    expect(filled('f3Kq81zLw0pXe7Tb2').map(withoutKeys)).to.eql(filled('key-hidden-by-boxlog'));
    expect(withoutKeys(`say ghp_${'a1B2'.repeat(9)} \xff`)).to.equal('say key-hidden-by-boxlog \xff');
  });

  it('is as it was where it holds none', () => {
    const lines = [
      'TOKEN=$(cat ~/.token); KEY="$OTHER_KEY"; SSH_KEY=~/.ssh/id_ed25519; KEY_FILE=/etc/keys/2024.pem',
      'SORT_KEY=created_at; CACHE_KEY = "user_profile"; EOS_TOKEN = "endoftext"; hash_key = "sha256sum"',
      '{"password": "required", partition_key: "customer_id2"}; docker run -u root:root image',
      'rows.sort(key=itemgetter); token = next_token; token = "whitespace"; connect(password=password)',
      'password = getpass("Password: "); secret = options.secret; names = ["--password", "--verbose"]',
      `SHA256=${'ab12'.repeat(16)}; docker run -u 1000:1000 image; TOKEN_LIMIT=10000000; KEY_LISTENERS="listeners"`,
    ];
    expect(lines.map(withoutKeys)).to.eql(lines);
    const source = 'build --secret hush; docker login -u name -p prompted';
    expect(withoutKeys(source)).to.equal(source);
  });

  it('has a stand-in for a setting with no quotes, and keeps the others', () => {
    const lines = [
      'password = @',
      'db.password=@\r',
      '  - api_key: @ # mine',
      '<a><password>@</password></a>',
      '; token: @',
    ];
    const others = 'sort_key = created_at\npassword_file = /etc/word\npassword = ${WORD}\nkeystore.type=pkcs12';
    const filled = (value) => `${lines.join('\n').replaceAll('@', value)}\n${others}`;
    for (const key of ['horse#Staple:9', 'fKqzLwpXeTbR']) {
      expect(replaceKeys(filled(key), keysIn(filled(key), 'settings'))).to.equal(filled('key-hidden-by-boxlog'));
    }
  });

  it('keeps the backslash before a quote', () => {
    expect(withoutKeys("password = 'f3Kq81z\\'x'")).to.equal("password = 'key-hidden-by-boxlog\\'x'");
  });

  it('keeps an encoded archive whole, but not a key next to it', () => {
    const blob = ['a', ';pw=q1w2e3r4t5;', 'b'].map((start) => start.padEnd(79, 'x')).join('\n');
    expect(withoutKeys(`${blob}\npw=q1w2e3r4t5\n`)).to.equal(`${blob}\npw=key-hidden-by-boxlog\n`);
  });

  it("keeps a bundled program's constants and code, and hides the keys that were built into it", () => {
    const inBundle = (text) => replaceKeys(text, keysIn(text, 'bundle'));
    const code = [
      'a1.CACHE_KEY=b2.CACHE_KEY;c.KEY=c1.SIZE2=c3.BLOCK=void 0;h="authorization",p1=m1.toLowerCase()',
      'x={key:"getBestMatchingInterface"},SESSION_TOKEN="x-aws-ec2-metadata-token",d={minipass:"^7.0.3"}',
      "m={pass:'Element\\'s title is unique'}",
      'y={TOKEN_URL:"http://localhost:3000/oauth/token",wrongPassword:"Try again."},s=hide?"password":"default"',
      `z={key:"MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE${'1aB2'.repeat(20)}"},r=/key: "(AWS[A-Z0-9]{20,})"/`,
    ];
    expect(code.map(inBundle)).to.eql(code);
    const built = (key, word) => `a={apiKey:"${key}",password:"${word}"},b=run("API_KEY=${key} go")`;
    const hidden = built('key-hidden-by-boxlog', 'key-hidden-by-boxlog');
    for (const key of ['f3Kq81zLw0pXe7Tb2', 'fKqzLwpXeTbRmaUyNcVd']) {
      expect(inBundle(built(key, 'hunter2'))).to.equal(hidden);
    }
  });
});
