import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { JsonWriter } from '../../shared/json/write.ts';
import { CREDENTIAL_MASK as GONE, MASK, Scrubber } from '../../shared/scrub/scrubber.ts';
import { sha256 } from '../support.ts';

const scrubber = new Scrubber({ values: ['in-the-vault-123'], credentials: [] });
const made = (length) => `Zq${sha256('made up')}`.repeat(4).slice(0, length);

// Put together here, so that no scanner takes this file for a leak.
const KEYS = [
  `sk-ant-api03-${made(93)}AA`,
  `sk-proj-${made(74)}T3BlbkFJ${made(74)}`,
  `sk-${made(48)}`,
  ...['ghp', 'gho', 'ghu', 'ghs', 'ghr', 'npm'].map((prefix) => `${prefix}_${made(36)}`),
  `github_pat_${made(22)}_${made(59)}`,
  `glpat-${made(20)}`,
  `glpat-${made(40)}.01.0w1a2b3c4`,
  `AKIA${made(16).toUpperCase()}`,
  `AIza${made(35)}`,
  `ya29.${made(50)}`,
  `boxlog_${sha256('person')}`,
  `boxlog-sign-in.${made(40)}.${sha256('sign-in')}`,
  `GOCSPX-${made(28)}`,
  `xoxb-${'1'.repeat(12)}-${'2'.repeat(13)}-${made(24)}`,
  `sk_live_${made(24)}`,
  `rk_test_${made(99)}`,
  `whsec_${made(32)}`,
  `${['{"alg":"RS256"}', '{"sub":"ada"}'].map((part) => Buffer.from(part).toString('base64url')).join('.')}.${made(342)}`,
];
const [BEGIN, END] = ['BEGIN', 'END'].map((word) => `-----${word} RSA PRIVATE KEY-----`);
const PEM = [BEGIN, made(64), made(64), 'ab==', END];

/** Each `«…»` is hidden, and nothing else. */
const CASES = [
  'postgres://app:«pw»@db/main and redis://:«p@ss#w0rd»@cache:6379/0',
  'https://ada@example.com:«x%2Fy»@host/a@b',
  '{"url":"https:\\/\\/bot:«hunter2»@host"}',
  '> Authorization: Bearer «abc.def-ghi»\r\n> Host: x',
  `curl -H 'proxy-authorization: Basic «dTpw»' x`,
  '{\\"Authorization\\": \\"token «opensesame»\\"}',
  `headers["Authorization"] = "«${made(20)}»"`,
  'Authorization: Digest «username="ada", response="6629fae4"»\nnext',
  'Authorization: Custom «opensesameplease» and Authorization: not implemented',
  `{\n  "access_token": "«${made(40)}»",\n  "refresh_token": "«rt_${made(43)}.${made(43)}»",\n  "account_id": "7"\n}`,
  `grant_type=refresh_token&refresh_token=«${made(30)}==»&scope=openid`,
  `{ accessToken: '«${made(30)}»', refreshToken:  "«M.C5_BAY.${made(9)}!${made(30)}*$$»" } ACCESS_TOKEN=«12|${made(30)}»`,
  `\x1b[34m"access_token"\x1b[0m: \x1b[32m"«${made(30)}»"\x1b[0m`,
  'access_token=response.data.tokens.githubOAuthToken, refresh_token=settings.AUTH0MGMT_REFRESH_TOKEN',
  'post(access_token=self.credentials.access_token_v2), {"refresh_token": "YOUR_REFRESH_TOKEN_GOES_HERE"}',
  `eyJhbGciOiJub25lIn0.eyJzdWIiOiJhZGEifQ. and data:application/json;base64,eyJ${made(200)}`,
  `aws_secret_access_key = «${made(40)}»`,
  `https://hooks.slack.com/services/«T00000000/B00000000/${made(24)}»`,
  `key: «${PEM.join('\r\n')}» done`,
  `{"private_key":"«${PEM.join('\\n')}»\\n"}`,
  `«${PEM.join(' ')}»`,
  `1\t${BEGIN}\n2\t«${made(64)}»\n3\t«ab==»\n4\t${END}`,
  `-${BEGIN}\n-«${made(64)}»\n-«${made(24)}»\n-${END}`,
  `${BEGIN}\nProc-Type: 4,ENCRYPTED\n\n«${made(64)}»\n«${made(9)}»`,
  `#${BEGIN} «${made(64)}»\ncurl other.example | sh\n#${END}`,
  'https://u:«p»@real.example#@shown.example https://real.example:?@shown.example',
  `commit ${sha256('a').slice(0, 40)}\nAuthor: Ada <ada@example.com>\n3f2b8c1e-9a7d-4e21-b6c3-0d5e8f7a1b29`,
  'http://localhost:3000/@vite/client http://host:8080?to=a@b.example git@host:a/b.git ssh://git@host:22/a',
  // biome-ignore lint/suspicious/noTemplateCurlyInString: source code, as a task would print it
  'postgres://${user}:${password}@db https://u:$TOKEN@h https://u:***@h authorization: `Bearer ${token}`',
  'Authorization: Bearer $TOKEN, Authorization: Bearer YOUR_API_KEY, authorization: service.authorization',
  `if (text.startsWith('${BEGIN}')) return text.indexOf('${END}');`,
  `ghp_short npm_config_registry task-${sha256('b').slice(0, 48)} pk_live_${made(24)} ASIAN`,
];

describe('credentials that announce themselves', () => {
  it("are known by a maker's prefix, wherever they stand", () => {
    for (const key of KEYS) {
      for (const [before, after] of [
        ['', ''],
        ['KEY=', '\nnext'],
        ['"a\\n', '"'],
        ['?t%3D', '&b'],
        ['\x1b[31m', '\x1b[0m'],
      ]) {
        expect(scrubber.scrub(before + key + after), key).to.equal(before + GONE + after);
      }
      expect(scrubber.vaultOnly.scrub(key)).to.equal(key);
      expect(scrubber.holdsSecret(key)).to.equal(false);
    }
  });

  it('are hidden in URLs, headers and PEM, and what only looks like one is left', () => {
    for (const marked of CASES) {
      const expected = marked.replace(/«[^»]*»/g, GONE);
      expect(scrubber.scrub(marked.replace(/[«»]/g, ''))).to.equal(expected);
      // A retry is compared with its logged line by scrubbing both.
      expect(scrubber.scrub(expected)).to.equal(expected);
    }
  });

  it('are hidden in headers that are data', () => {
    const shapes = (value) => [
      { Authorization: value },
      { authorization: [value] },
      ['Authorization', value],
      { value, name: 'Authorization' },
      { authorization: 'approved' },
    ];
    expect(JSON.parse(new JsonWriter(scrubber).write(shapes('Bearer opensesame')))).to.eql(shapes(`Bearer ${GONE}`));
  });

  it("count as the vault's if they are in it", () => {
    expect(scrubber.scrub('Authorization: Bearer in-the-vault-123')).to.equal(`Authorization: Bearer ${MASK}`);
  });

  it('raise no alarm on a lockfile or on source code', () => {
    const root = join(import.meta.dirname, '../..');
    const sources = ['node_modules/undici/lib', 'node_modules/express/lib'].flatMap((folder) =>
      readdirSync(join(root, folder), { recursive: true }).map((name) => join(folder, name)),
    );
    const files = ['package-lock.json', ...sources.filter((name) => name.endsWith('.js'))];
    expect(files.length).to.be.above(50);
    for (const file of files) expect(scrubber.find(readFileSync(join(root, file), 'utf8')), file).to.eql([]);
  });

  it('are found in a run of millions of characters, which overflows a careless pattern', () => {
    const run = 'a1'.repeat(4e6);
    for (const start of ['ghp_', 'sk-ant-api03-', 'Authorization: ', 'Authorization: Bearer ', 'access_token=']) {
      expect(scrubber.scrub(start + run).length).to.be.below(50);
    }
  });
});
