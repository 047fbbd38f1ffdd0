// The part of proxy-preload.ts that needs undici. It is a bundle of its own, so that only a program that calls fetch
// loads it.
import { EnvHttpProxyAgent } from 'undici';

export const agent = new EnvHttpProxyAgent();
