// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are lines of shell scripts.
import { expect } from 'chai';
import { withoutKeys } from '../../../../core/sandbox/toolchains/written-keys.ts';

describe('a script without its keys', () => {
  it('has a stand-in for each way of writing one', () => {
    const lines = [
      'export API_KEY=#',
      'export API_KEY="#" # mine',
      "PGPASSWORD='#' psql\r",
      'TOKEN=${TOKEN:-#}',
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
      'rows.sort(key=itemgetter); token = next_token; token = "whitespace"; connect(password=password)',
      'password = getpass("Password: "); secret = options.secret; names = ["--password", "--verbose"]',
      `SHA256=${'ab12'.repeat(16)}; docker run -u 1000:1000 image; TOKEN_LIMIT=10000000; KEY_LISTENERS="listeners"`,
    ];
    expect(lines.map(withoutKeys)).to.eql(lines);
  });
});
