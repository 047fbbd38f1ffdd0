// The files and folders in which tools keep credentials.
const NAMES = [
  /\.?(npmrc|yarnrc(\.yml)?|pnpmrc|bunfig\.toml)/,
  /\.?(pip\.(conf|ini)|pypirc|uv\.toml|auth\.toml|condarc(\.d)?|mambarc|conda-meta|activate\.d)/,
  /\.?(netrc|git-credentials|pgpass|my\.cnf|s3cfg|vault-token|credentials(\.(toml|json|ya?ml))?|gemrc)|_netrc|gradle\.properties|settings\.xml/,
  /\.(env(rc|\..*)?|ssh|gnupg|aws|docker|kube|git)|id_(rsa|ecdsa|ed25519)/,
];
const CREDENTIAL = new RegExp(`^(${NAMES.map(({ source }) => source).join('|')})$`);

export const isCredentialName = (name: string): boolean => CREDENTIAL.test(name);
