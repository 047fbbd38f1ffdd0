// An agent as its makers' guides have it, with the AI SDK and OpenTelemetry's SDK. It knows nothing of boxlog.
import { createRequire } from 'node:module';

const require = createRequire(`${process.argv.at(-1)}/`);
const { openai } = require('@ai-sdk/openai');
const { OpenTelemetry } = require('@ai-sdk/otel');
const { NodeSDK } = require('@opentelemetry/sdk-node');
const { generateText, jsonSchema, registerTelemetry, stepCountIs, tool } = require('ai');

const sdk = new NodeSDK();
sdk.start();
registerTelemetry(new OpenTelemetry());

const weather = tool({
  description: 'The weather in a city',
  inputSchema: jsonSchema({ type: 'object', properties: { city: { type: 'string' } } }),
  async execute({ city }) {
    if (city === 'Atlantis') throw new Error('No such city');
    return { city, degrees: 21 };
  },
});

const { text } = await generateText({
  model: openai.chat('gpt-4o-mini'),
  prompt: 'How warm is it?',
  tools: { weather },
  stopWhen: stepCountIs(5),
  telemetry: { functionId: 'forecaster' },
});
console.log(text);
await sdk.shutdown();
