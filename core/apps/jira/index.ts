import type { App } from '../types.ts';
import { JiraReader } from './reader.ts';

export default {
  name: 'jira',
  secrets: ['ATLASSIAN_TOKEN'],
  settings: [
    'ATLASSIAN_SITE',
    'ATLASSIAN_EMAIL',
    'JIRA_PROJECT',
    'JIRA_ISSUE_TYPE',
    'JIRA_BATCH_SECONDS',
    'JIRA_SINCE',
  ],
  logReaders: [new JiraReader()],
} satisfies App;
