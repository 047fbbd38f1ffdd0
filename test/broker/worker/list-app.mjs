// A tool whose input is not an object.
export default {
  name: 'list',
  tools: [
    {
      name: 'list.sum',
      description: 'Adds numbers',
      input: { type: 'array', items: { type: 'number' } },
      run: (numbers) => numbers.reduce((sum, number) => sum + number, 0),
    },
  ],
};
