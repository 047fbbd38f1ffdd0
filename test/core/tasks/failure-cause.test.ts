import { spawnSync } from 'node:child_process';
import { expect } from 'chai';
import { causeOfFailure } from '../../../core/tasks/failure-cause.ts';

const EXIT = 'The worker exited with code 1';

describe("a failed task's error", () => {
  const ofNode = (source) =>
    causeOfFailure(1, spawnSync(process.execPath, ['-e', source], { encoding: 'utf8' }).stderr);

  it('is what a Node program threw', () => {
    expect(ofNode('throw new Error("real\\ncause")')).to.equal('Error: real');
    expect(ofNode('require("fs").readFileSync("/no/such")')).to.match(/^Error: ENOENT/);
    expect(ofNode('Promise.reject(new TypeError("outer", { cause: new Error("inner") }))')).to.equal(
      'TypeError: outer',
    );
    expect(ofNode('throw "plain"')).to.equal('plain');
    expect(ofNode('console.error(Object.assign(new Error("logged"), { status: 500, headers: { a: [1] } }))')).to.equal(
      'Error: logged',
    );
    expect(ofNode('process.emitWarning("old"); process.exitCode = 1')).to.equal(`${EXIT}.`);
  });

  for (const [errors, cause] of [
    ['first\nthe disk is on fire\n', 'the disk is on fire'],
    ['Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 3\n', 'KeyError: 3'],
    [
      'Exception in thread "main" java.lang.Error: x\n\tat A.main(A.java:3)\nCaused by: java.io.IOException: y\n\tat B.f(B.java:1)\n\t... 1 more\n',
      'Caused by: java.io.IOException: y',
    ],
    ['panic: no route\n\ngoroutine 1 [running]:\nmain.main()\n\t/a.go:4 +0x1d\nexit status 2\n', 'panic: no route'],
    ["thread 'main' panicked at a.rs:2:5:\nno route\nnote: run with `RUST_BACKTRACE=1` to see more\n", 'no route'],
    ["a.rb:1:in `f': no route (RuntimeError)\n\tfrom a.rb:2:in `<main>'\n", "a.rb:1:in `f': no route (RuntimeError)"],
    [
      'npm error code E404\nnpm error 404 Not Found\nnpm error A complete log of this run can be found in: /x\n',
      'npm error 404 Not Found',
    ],
    ['\u001b[31mfatal: no repository\u001b[0m\r\n', 'fatal: no repository'],
    ['warning: the cache is old\n', `${EXIT}.`],
    ['a.py:1: DeprecationWarning: old\n  warnings.warn("old")\n', `${EXIT}.`],
    ['npm warn deprecated a@1\n', `${EXIT}.`],
    ['', `${EXIT}.`],
  ]) {
    it(`is "${cause}" after ${JSON.stringify(errors.slice(0, 30))}`, () =>
      expect(causeOfFailure(1, errors)).to.equal(cause));
  }

  it("cannot pass for the box's own words", () => {
    for (const words of [
      'The task was cancelled.',
      ' the  task timed out',
      'Thе task wаs cаncelled.',
      '\u200bThe task was interrupted by Ctrl-C.',
    ]) {
      expect(causeOfFailure(1, words)).to.equal(`${EXIT}, saying: ${words.trim()}`);
    }
  });
});
