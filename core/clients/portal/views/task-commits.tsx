import type { MadeBranch, Summary } from '../../../../shared/events.ts';
import { counted } from '../format.ts';
import { Badge, Notice } from '../parts/basics.tsx';
import { Text } from '../parts/text.tsx';
import { Path } from './task-keep.tsx';

const MOST_BRANCHES = 100;
const SENTENCE_CHARS = 1000;

function EarlierCommits({ branch: { commits, earlier } }: { branch: MadeBranch }) {
  const unnamed = commits - 1 - earlier.length;
  if (commits === 1) return null;
  return (
    <ol>
      {earlier.map(({ commit, subject }) => (
        <li key={commit}>
          <span class="mono quiet">{commit.slice(0, 7)}</span> <Text>{subject}</Text>
        </li>
      ))}
      {unnamed > 0 && <li class="quiet">and {counted(unnamed, 'earlier commit')}</li>}
    </ol>
  );
}

function Branch({ branch }: { branch: MadeBranch }) {
  const { name, commit, commits, subject, repository } = branch;
  return (
    <li>
      <Badge tone="accent">{counted(commits, 'commit')}</Badge>
      <strong>
        <Text>{subject}</Text>
      </strong>
      <span class="mono quiet">
        {commit.slice(0, 7)} on <Path>{repository ? `${name} in ${repository}` : name}</Path>
      </span>
      <EarlierCommits branch={branch} />
    </li>
  );
}

export function Commits({ summary: { branches, leftOut } }: { summary: Summary }) {
  return (
    <>
      {leftOut.slice(0, MOST_BRANCHES).map((sentence) => (
        <Notice key={sentence} tone="warn">
          <Text limit={SENTENCE_CHARS}>{sentence}</Text>
        </Notice>
      ))}
      <ul class="commits" aria-label="Commits">
        {branches.slice(0, MOST_BRANCHES).map((branch) => (
          <Branch key={`${branch.repository} ${branch.name}`} branch={branch} />
        ))}
        {branches.length > MOST_BRANCHES && <li>The patch names {branches.length - MOST_BRANCHES} more branches.</li>}
      </ul>
    </>
  );
}
