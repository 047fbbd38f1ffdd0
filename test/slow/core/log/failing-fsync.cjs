// Preloaded into a core: fdatasync fails while the file `fail-fsync` stands in its home, and each failure is added to it.
const fs = require('node:fs');

const trigger = `${process.env.BOX_HOME}/fail-fsync`;
const { fdatasync, fdatasyncSync } = fs;

function failure() {
  if (!fs.existsSync(trigger)) return undefined;
  fs.appendFileSync(trigger, 'failed\n');
  return Object.assign(new Error('EIO: i/o error, fdatasync'), { code: 'EIO' });
}

fs.fdatasyncSync = (fd) => {
  const error = failure();
  if (error) throw error;
  fdatasyncSync(fd);
};

fs.fdatasync = (fd, done) => {
  const error = failure();
  if (error) process.nextTick(done, error);
  else fdatasync(fd, done);
};
