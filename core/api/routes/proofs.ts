import { existsSync } from 'node:fs';
import type { Response } from 'express';
import * as z from 'zod/mini';
import { Refusal } from '../../../shared/errors.ts';
import { writePart } from '../../../shared/http/answer.ts';
import { layoutIn } from '../../files/layout.ts';
import { hasLayer } from '../../files/opener.ts';
import { exportTask } from '../../proofs/export/write.ts';
import { lastWitnessed } from '../../proofs/witnessed.ts';
import { turns } from '../../system/turns.ts';
import type { Parts } from '../parts.ts';
import { PART_CHARS, type Route, route, wholeNumber, yesOrNo } from '../route.ts';

const witnessed = z.object({ witnessed: yesOrNo });

/** Nothing is sent until a part is full, so that an early failure is still a refusal with its reason. */
async function sendPieces(response: Response, pieces: AsyncIterable<string>): Promise<undefined> {
  response.type('json');
  let part = '';
  const turn = turns();
  for await (const piece of pieces) {
    part += piece;
    if (turn.isOver()) await turn.next();
    if (part.length < PART_CHARS) continue;
    if (!(await writePart(response, part))) return;
    part = '';
  }
  response.end(part);
}

export function proofRoutes(parts: Parts<'proofs' | 'journal' | 'views' | 'files' | 'settings'>): Route[] {
  const { proofs, journal, views, files, settings } = parts;
  const { stored } = journal;

  /** Undefined if the task's files were pruned or thrown away: the box must not sign that it made no changes. */
  function patchOf(id: string): AsyncIterable<Buffer> | undefined {
    const task = views.forFiles(views.record(id));
    const layout = layoutIn(settings.home, id);
    if (hasLayer(task.spec) && (!existsSync(settings.home.task(id)) || existsSync(layout.discarded))) return undefined;
    return files.report(task, { form: 'patch', paths: [], ignored: true });
  }

  function indexOf(seq: number | undefined): number {
    if (seq === undefined) throw new Refusal('bad_request', 'Give the seq of the line to prove.');
    const index = stored.lineOfSeq(seq - 1);
    if (seq < 1 || stored.lineOfSeq(seq) === index) throw new Refusal('not_found', `No line has seq ${seq}.`);
    return index;
  }

  return [
    route({
      method: 'get',
      path: '/api/checkpoint',
      role: 'viewer',
      summary: 'A signed checkpoint of every line on disk or, with `witnessed`, the last that a witness cosigned.',
      query: witnessed,
      handle: ({ query }) =>
        query.witnessed === 'true' ? proofs.withSigner((signer) => lastWitnessed(stored, signer)) : proofs.checkpoint(),
    }),
    route({
      method: 'get',
      path: '/api/checkpoint/key',
      role: 'person',
      summary: 'The origin, and the verifier key that checks its checkpoints and exports.',
      handle: () => proofs.withSigner((signer) => signer.key),
    }),
    route({
      method: 'post',
      path: '/api/checkpoint/origin',
      role: 'admin',
      summary: 'Take a new origin, after the log went back in a way that the box cannot see.',
      handle: ({ caller }) =>
        proofs.withSigner(async (signer) => {
          await signer.newOrigin('an admin asked for it', caller.who('by'));
          return signer.key;
        }),
    }),
    route({
      method: 'get',
      path: '/api/proofs/inclusion',
      role: 'viewer',
      summary: 'The RFC 6962 proof that the line with this `seq` is among the first `size`, by default all.',
      query: z.object({ seq: wholeNumber, size: wholeNumber }),
      handle: ({ query }) => proofs.inclusion(indexOf(query.seq), query.size ?? stored.lines),
    }),
    route({
      method: 'get',
      path: '/api/proofs/consistency',
      role: 'viewer',
      summary: 'The RFC 6962 proof that the first `to` lines, by default all, begin with the first `from`.',
      query: z.object({ from: wholeNumber, to: wholeNumber }),
      handle({ query: { from, to = stored.lines } }) {
        if (from === undefined) throw new Refusal('bad_request', 'Give from, the size of the earlier checkpoint.');
        return proofs.consistency(from, to);
      },
    }),
    route({
      method: 'get',
      path: '/api/tasks/:id/export',
      role: 'viewer',
      launchers: 'ownTask',
      summary: "A task's lines and patch, with all that proves them to someone who has only the verifier key.",
      query: witnessed,
      async handle({ id, query, response }) {
        views.record(id);
        const request = { task: id, patch: () => patchOf(id), witnessed: query.witnessed === 'true' };
        return sendPieces(response, await exportTask(proofs, stored, request));
      },
    }),
  ];
}
