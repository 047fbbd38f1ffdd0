// An app for tests. Each run leaves a line in the home's `runs` file, and one with `gate` waits for a file of that name.
import { appendFileSync, existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const home = process.env.BOX_HOME;

async function work(input, ctx) {
  appendFileSync(`${home}/runs`, `${ctx.key}\n`);
  while (input.gate && !existsSync(`${home}/${input.gate}`) && !ctx.signal.aborted) await sleep(5);
}

const payment = {
  input: { type: 'object', properties: { cents: { type: 'number' }, to: { type: 'string' } }, required: ['cents'] },
  cost: ({ cents }) => cents,
  approval: ({ to }) => ({ payee: to, purpose: 'a test' }),
  async run(input, ctx) {
    await work(input, ctx);
    if (input.log) await ctx.log(input.log.repeat(input.times ?? 1));
    return { paid: input.cents };
  },
};

const THROWN = {
  error: new Error('no stock'),
  text: 'no stock',
  object: { status: 'no stock' },
  bare: Object.create(null),
};

const tools = {
  pay: payment,
  safePay: { ...payment, idempotent: true },
  echo: { run: (input) => input },
  big: { cost: () => 1, run: ({ bytes }) => 'x'.repeat(bytes) },
  fail: { cost: () => 5, run: ({ kind }) => Promise.reject(THROWN[kind]) },
  loop: {
    cost: () => 1,
    run(input) {
      input.self = input;
      return input;
    },
  },
  secret: {
    secrets: ['SHOP_KEY', 'ABSENT_KEY'],
    async run({ name, fail }, ctx) {
      const value = ctx.secret(name);
      await ctx.log(`using ${value}`, { [value]: 1 });
      if (fail) throw new Error(`${'x'.repeat(fail)}${value}`);
      return { value, length: value.length, basic: Buffer.from(`me:${value}`).toString('base64') };
    },
  },
  context: {
    async run(_input, ctx) {
      await ctx.cost(2.5, 'postage');
      return { key: ctx.key, task: ctx.task.id };
    },
  },
  confirm: { run: (_input, ctx) => ctx.ask('Sure?') },
  safeConfirm: { idempotent: true, run: (_input, ctx) => ctx.ask('Sure?') },
};

export default {
  name: 'shop',
  tools: Object.entries(tools).map(([name, tool]) => ({ name, description: name, ...tool })),
};
