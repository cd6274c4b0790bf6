// Preloaded into a real worker. Each message puts its monotonic clock forward by so many milliseconds.
if (!require('node:worker_threads').isMainThread) return;

const now = performance.now.bind(performance);
let skipped = 0;
performance.now = () => now() + skipped;
process.on('message', (ms) => process.send((skipped += ms)));
process.channel.unref();
