export default {
  name: 'ids',
  tools: [
    {
      name: 'ids.next',
      description: 'Gives the next but one after the first id.',
      input: { type: 'object', properties: { ids: { type: 'array', items: { type: 'integer' } } } },
      run: ({ ids }) => ({ kinds: ids.map((id) => typeof id), next: BigInt(ids[0]) + 2n }),
    },
  ],
};
