// Google's Gemini API. Each piece of a stream has the form of a whole reply, with the usage so far.
import type { Candidate, GenerateContentResponse, GenerateContentResponseUsageMetadata } from '@google/genai';
import type { ModelUsage } from '../../../shared/link/model.ts';
import { isMembers, type Loose, listOf, type Members, membersOf, textOf } from '../json.ts';
import { render } from '../render.ts';
import { folded } from '../request/folded.ts';
import { countOf, type Tally } from './tally.ts';

function tokensIn(details: unknown, modality: string): number | undefined {
  const entries = listOf(details).map(membersOf<Members>);
  return countOf(entries.find((entry) => entry.modality === modality)?.tokenCount);
}

/** The prompt includes what was cached. What tools gave back is further input, and thoughts are further output. */
function countsOf(usage: Loose<GenerateContentResponseUsageMetadata>): ModelUsage {
  const prompt = countOf(usage.promptTokenCount);
  const cacheRead = Math.min(countOf(usage.cachedContentTokenCount) ?? 0, prompt ?? 0);
  return {
    input: prompt && countOf(prompt - cacheRead + (countOf(usage.toolUsePromptTokenCount) ?? 0)),
    output: countOf((countOf(usage.candidatesTokenCount) ?? 0) + (countOf(usage.thoughtsTokenCount) ?? 0)),
    cacheRead,
    inputAudio: tokensIn(usage.promptTokensDetails, 'AUDIO'),
    outputAudio: tokensIn(usage.candidatesTokensDetails, 'AUDIO'),
    outputImage: tokensIn(usage.candidatesTokensDetails, 'IMAGE'),
  };
}

function readCandidate({ index, content, finishReason, groundingMetadata }: Loose<Candidate>, tally: Tally): void {
  const at = countOf(index) ?? 0;
  for (const part of listOf(membersOf(content).parts).map(membersOf<Members>)) {
    if (part.thought === true) tally.count(part.text);
    else if (typeof part.text === 'string') tally.add(at, part.text);
    else tally.add(part, render(folded(part, 'gemini')));
  }
  tally.stop = textOf(finishReason) ?? tally.stop;
  const searches = listOf(membersOf<Candidate['groundingMetadata']>(groundingMetadata).webSearchQueries).length;
  tally.extras.webSearches = Math.max(tally.extras.webSearches ?? 0, searches);
}

export function readGemini(piece: Members, tally: Tally): void {
  const reply: Loose<GenerateContentResponse> = piece;
  const isEmbedding = Boolean(piece.embedding ?? piece.embeddings);
  if (!reply.candidates && !reply.usageMetadata && !reply.promptFeedback && !isEmbedding) return;
  tally.start(reply.responseId, reply.modelVersion);
  for (const candidate of listOf(reply.candidates)) readCandidate(membersOf(candidate), tally);
  tally.stop ??= textOf(membersOf(reply.promptFeedback).blockReason);
  if (!isMembers(reply.usageMetadata)) return;
  tally.usage = countsOf(reply.usageMetadata);
  tally.isCounted = true;
  tally.isFinished ||= tally.stop !== undefined;
}
