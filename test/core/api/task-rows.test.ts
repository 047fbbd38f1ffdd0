import { expect } from 'chai';
import { startBox } from '../../../core/clients/testing/index.ts';
import { addPerson, onTcp } from '../people/rig.ts';

describe('the rows of tasks', () => {
  it('say what the whole list says, and show a launcher only their own', async () => {
    const box = await startBox(await onTcp());
    try {
      const failed = await box.spawn({ title: 'first', prompt: 'A long prompt.' });
      await failed.post('/step', { text: 'tried' });
      await failed.finish({ ok: false, error: 'It broke.' });
      const launcher = await addPerson(box, 'ann', ['launcher']);
      const own = (await launcher('POST', '/api/tasks', { title: 'second' })).json;

      const [rows, tasks] = [(await box.api('GET', '/api/task-rows')).json, (await box.api('GET', '/api/tasks')).json];
      expect(rows[0]).to.include({ title: 'first', step: 'tried', error: 'It broke.' }).and.not.have.property('prompt');
      for (const [at, task] of tasks.entries()) expect(task).to.include(rows[at]);
      expect((await launcher('GET', '/api/task-rows')).json.map(({ id }) => id)).to.deep.equal([own.id]);
    } finally {
      await box.close();
    }
  });
});
