import { type Demand, MODELS_IN_A_CALL } from '../../../shared/link/model.ts';
import { fold, listOf, membersOf, textOf } from '../json.ts';
import { Closed } from '../refusals.ts';
import { ambiguous } from './body.ts';
import type { Visitor } from './folded.ts';
import { hostedIn } from './hosted.ts';

const SHOWN_NAME_CHARS = 60;

/** Goes through a request once. It refuses what the task may not ask for, and notes what bears on the call's size. */
export class Survey implements Visitor {
  images = 0;
  /** The bytes that the images take in the body, which say nothing of their tokens. */
  imageBytes = 0;
  /** It holds a document or sound, whose size is no bound on its tokens. */
  isOpenEnded = false;
  /** It goes on from something that the service has stored and the box has not seen. */
  hasStoredContext = false;
  hasTools = false;
  usesHosted = false;
  caches: Demand['caches'];
  /** Every model that it names, at any depth. */
  readonly models: string[] = [];
  private readonly allowed: string[];

  constructor(modelTools: string[]) {
    this.allowed = modelTools.map(fold);
  }

  clash(): never {
    throw ambiguous();
  }

  member(name: string, value: unknown): void {
    for (const names of hostedIn(name, value)) this.checkAllowed(names);
    const { mediatype, mimetype, data, url, ttl } = membersOf(value);
    if (name === 'tools' || name === 'functions') this.hasTools ||= listOf(value).length > 0;
    else if (name === 'model' && this.models.length <= MODELS_IN_A_CALL) this.models.push(textOf(value) ?? '');
    else if (name === 'cachecontrol') this.caches = ttl === '1h' ? 'hour' : (this.caches ?? 'briefly');
    else if (name === 'imageurl') this.attachment('image/', url ?? value);
    else if (name === 'source' && data !== undefined) this.attachment(mediatype, data);
    else if (name === 'inlinedata') this.attachment(mimetype, data);
    else if (name === 'filedata' || name === 'inputaudio' || name === 'continuationtoken') this.isOpenEnded = true;
    else if (name === 'conversation' || name === 'cachedcontent') this.hasStoredContext = true;
    else if (name === 'type' && value === 'item_reference') this.hasStoredContext = true;
  }

  private attachment(mediaType: unknown, data: unknown): void {
    if (textOf(mediaType)?.startsWith('image/')) {
      this.images++;
      this.imageBytes += textOf(data)?.length ?? 0;
    } else if (mediaType !== 'text/plain') {
      this.isOpenEnded = true;
    }
  }

  private checkAllowed(names: string[]): void {
    this.usesHosted = true;
    if (names.some((name) => this.allowed.includes(fold(name)))) return;
    // The name of a tool that the box does not know is the task's own text.
    const [name = ''] = names;
    const what = name.length <= SHOWN_NAME_CHARS && /^\w[\w.-]*$/.test(name) ? name : 'unknown';
    throw new Closed(
      what,
      `it has the service fetch, search, run or look up something for the task (${what}). To allow that, run the task with --model-tool ${what}`,
    );
  }
}
