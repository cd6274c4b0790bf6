// Preloaded into a real worker. It asks the harness before and after each step, so that a fault can strike at
// an exact point, and it can take a protection out to show that the checker would notice.
if (!require('node:worker_threads').isMainThread) return;

const dist = (path) => require(`../../dist/${path}`);

const replies = new Map();
let asked = 0;
process.on('message', (id) => replies.get(id)?.());
process.channel.unref();

function ask(point, organizationId) {
  return new Promise((resolve) => {
    replies.set(++asked, resolve);
    process.send({ id: asked, point, organizationId });
  });
}

function observe(owner, name, organizationOf) {
  const step = owner[name];
  owner[name] = async (...input) => {
    const organizationId = organizationOf(...input);
    await ask(`before ${name}`, organizationId);
    try {
      return await step(...input);
    } finally {
      await ask(`after ${name}`, organizationId);
    }
  };
}

const purge = dist('db/cell/purge');
const MUTATIONS = {
  fence() {
    const fence = dist('domain/fence');
    const { fenceFor } = fence;
    fence.fenceFor = (...input) => {
      const whole = fenceFor(...input);
      return whole.residence !== 'home'
        ? whole
        : { ...whole, gates: whole.gates.filter((gate) => gate === 'capturing') };
    };
  },
  lastRound: () => (dist('activities/move/follow').Follower.prototype.finish = async () => []),
  epoch: () =>
    (purge.purgeCopy = (work, tables) => purge.deleteRows(work, tables, { permitted: async () => true })),
};
MUTATIONS[process.title]?.();

// Cancellation is only a courtesy, and reaches a worker that has just woken too late to be relied on.
const { purgeCopy } = purge;
purge.purgeCopy = (work, ...rest) => purgeCopy({ ...work, signal: new AbortController().signal }, ...rest);

// Points inside steps, at which a stalled worker has read the control database and not yet acted on it.
observe(dist('db/cell/fence'), 'writeFence', (_, fence) => fence.organizationId);
observe(dist('db/cell/move/round'), 'runRound', (transfer) => transfer.organizationId);
observe(purge, 'purgeCopy', (work) => work.organizationId);

const activities = dist('activities');
const { createActivities } = activities;
activities.createActivities = (...input) => {
  const steps = createActivities(...input);
  for (const name of Object.keys(steps)) observe(steps, name, (subject) => subject.organizationId ?? subject);
  return steps;
};
