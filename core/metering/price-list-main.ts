// Prints the bundled prices of the metered services. The library holds those of hundreds of others as well, so it is
// loaded in this short-lived process, and costs the core neither time nor memory.
import { findProvider } from '@pydantic/genai-prices';
import { MODEL_SERVICES } from '../../shared/upstream.ts';

const list = MODEL_SERVICES.map((service) => [service, findProvider({ providerId: service })?.models]);
const PROSE = ['name', 'description', 'price_comments'];

process.stdout.write(
  JSON.stringify(Object.fromEntries(list), (key, value) => (PROSE.includes(key) ? undefined : value)),
);
