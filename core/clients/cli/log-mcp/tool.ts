import * as z from 'zod';
import { SEARCH_CHARS, SEARCH_WORDS } from '../../../../shared/history.ts';
import { WHEN_HELP } from '../../../../shared/when.ts';
import type { Found } from './answer.ts';

const USUAL_ROWS = 20;
const MOST_ROWS = 200;

export const limit = z.int().min(1).max(MOST_ROWS).default(USUAL_ROWS);
export const words = z.array(z.string().min(1).max(SEARCH_CHARS)).max(SEARCH_WORDS);
export const type = z
  .string()
  .optional()
  .describe('A type of event, such as task.created, exec, model.call, cost, net.allowed or task.step');
export const when = z.string().optional().describe(`In UTC: ${WHEN_HELP}`);

export interface LogTool {
  name: string;
  description: string;
  inputSchema: z.ZodObject;
  /** The input has passed the schema. */
  find(input: unknown): Promise<Found>;
}

export function tool<Shape extends z.ZodRawShape>(
  name: string,
  description: string,
  shape: Shape,
  find: (input: z.output<z.ZodObject<Shape>>) => Promise<Found>,
): LogTool {
  return { name, description, inputSchema: z.strictObject(shape) as z.ZodObject, find };
}
