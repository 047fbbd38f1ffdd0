// `npm run openapi`: writes the OpenAPI documents again, after a change to a route or a schema.

import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { DOCUMENTS } from './apis.ts';
import { POLICY_SCHEMA_PATH, policyFile } from './policy-file.ts';
import { PROJECT_SCHEMA_PATH, projectFile } from './project-file.ts';

const FILES = { ...DOCUMENTS, [POLICY_SCHEMA_PATH]: policyFile, [PROJECT_SCHEMA_PATH]: projectFile };

for (const [path, make] of Object.entries(FILES)) writeFileSync(path, JSON.stringify(make()));
execFileSync('node_modules/.bin/biome', ['format', '--write', ...Object.keys(FILES)], { stdio: 'inherit' });
