import type { Upstream } from '../../shared/upstream.ts';
import type { Vault } from '../vault/vault.ts';

/** The model services. The vault may give another address for each, and so they are listed anew each time. */
export function builtInUpstreams(vault: Pick<Vault, 'get'>): Upstream[] {
  return [
    {
      name: 'anthropic',
      url: vault.get('ANTHROPIC_BASE_URL') || 'https://api.anthropic.com',
      header: 'x-api-key',
      secret: 'ANTHROPIC_API_KEY',
      urlEnv: 'ANTHROPIC_BASE_URL',
      meter: 'anthropic',
    },
    {
      name: 'openai',
      url: vault.get('OPENAI_BASE_URL') || 'https://api.openai.com/v1',
      header: 'authorization',
      prefix: 'Bearer ',
      secret: 'OPENAI_API_KEY',
      urlEnv: 'OPENAI_BASE_URL',
      meter: 'openai',
    },
    {
      name: 'google',
      url: vault.get('GOOGLE_GEMINI_BASE_URL') || 'https://generativelanguage.googleapis.com',
      header: 'x-goog-api-key',
      // Google's own libraries read either name.
      secret: !vault.get('GEMINI_API_KEY') && vault.get('GOOGLE_API_KEY') ? 'GOOGLE_API_KEY' : 'GEMINI_API_KEY',
      urlEnv: 'GOOGLE_GEMINI_BASE_URL',
      meter: 'google',
    },
  ];
}
