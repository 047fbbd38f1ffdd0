import { expect } from 'chai';
import { startMockModel } from '../../../core/clients/testing/mock-model.ts';
import { world } from '../../broker/direct/world.ts';
import { terminals } from '../../core/clients/cli/terminal/rig.ts';
import { needsRoot, sharedBox } from '../../support.ts';

/** No such name exists, and no test says yes to it. */
const DIAL = 'curl -s -o /dev/null -w "status %{http_code}" http://refused.test/';
const CALL = `curl -s -o /dev/null -w "status %{http_code}" -H "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL/v1/messages -d "{\\"model\\":\\"m\\",\\"max_tokens\\":9,\\"messages\\":[]}"`;

describe('a question in the terminal', () => {
  needsRoot('confining a task');
  const rig = { model: undefined };
  const box = sharedBox(async () => {
    rig.model = await startMockModel();
    return { isolated: true, vault: rig.model.vault };
  });
  after(() => rig.model?.close());
  const open = terminals();

  it('takes the screen and the keys from a full-screen task, and gives them back', async () => {
    const task = String.raw`printf "\033[?1049h\033[?1002h"; ${DIAL} & read x; echo "read $x"`;
    const terminal = await open(box, `boxlog run --ask-hosts -- sh -c '${task}'`);
    await terminal.shows('May the task connect to refused.test:80?');
    expect(terminal.output).to.include('\x1b[?1002l');
    await terminal.shows('[y/n/l]');
    terminal.type('\r');
    await terminal.shows('[y/n/l]');
    terminal.type('n\r');
    await terminal.shows('status 403');
    expect(terminal.output.split('[y/n/l]').at(-1)).to.include('\x1b[?1049h\x1b[?1002h');
    terminal.type('mine\r');
    await terminal.shows('read mine');
    expect(await terminal.ended).to.equal(0);
  });

  it('can be put off with Ctrl-D, and the task still gets its keys', async () => {
    const terminal = await open(box, `boxlog run --ask-hosts -- sh -c '${DIAL}; read x; echo "read $x"'`);
    await terminal.shows('[y/n/l]');
    terminal.type('\x04');
    await terminal.shows('The task waits for an answer');
    await box.deny();
    terminal.type('mine\r');
    await terminal.shows('read mine');
    await terminal.ended;
  });

  it('goes away when it is answered elsewhere, also for a task with pipes', async () => {
    const terminal = await open(box, `boxlog run --no-tty --ask-hosts -- sh -c '${DIAL}'`);
    await terminal.shows('[y/n/l]');
    await box.deny();
    await terminal.shows('status 403');
    expect(await terminal.ended).to.equal(0);
  });

  it('lets a model call past the cap at a yes, but not at one that was typed before it was asked', async () => {
    const terminal = await open(box, `boxlog run --upstream anthropic --model-budget-cents 0 -- sh -c '${CALL}'`);
    await terminal.shows('.budget.model:');
    terminal.type('y\r');
    await terminal.shows('[y/n/l]');
    expect(await box.pendingApprovals()).to.have.length(1);
    terminal.type('y\r');
    await terminal.shows('status 200');
    await terminal.ended;
  });
});

describe('a yes in the terminal to a host', () => {
  const { start, site, askedNames } = world();
  const open = terminals();

  it('opens that name and port for the rest of the task, and no other', async () => {
    const [box] = await Promise.all([start(), site(80), site(81)]);
    const task = 'curl -s tea.test; curl -s --noproxy tea.test tea.test; curl -s tea.test:81';
    const terminal = await open(box, `boxlog run --ask-hosts -- sh -c '${task}'`);
    await terminal.shows('May the task connect to tea.test:80?');
    await terminal.shows('[y/n/l]');
    expect(askedNames).to.eql([]);
    terminal.type('y\r');
    await terminal.shows('May the task connect to tea.test:81?');
    await terminal.shows('[y/n/l]');
    terminal.type('n\r');
    await terminal.shows('a person was asked, and said no');
    await terminal.ended;
    expect(terminal.output.match(/site tea\.test/g)).to.have.length(2);
    expect((await box.events({ type: 'net.allowed' })).map(({ host }) => host)).to.eql(['tea.test:80']);
  });
});
