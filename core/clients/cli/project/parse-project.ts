// A bundle of its own, since most runs have no boxlog.json and should not load what reads one.
import { parseJsonFile } from '../../../system/json-file.ts';
import { type Project, projectSchema } from './schema.ts';

export const projectIn = (bytes: Buffer): Project => parseJsonFile(bytes, projectSchema) as Project;
