// Jobs in MongoDB, found by polling. Each job name is locked on its own, so several run faster.
import { MongoBackend } from '@agendajs/mongo-backend';
import { Agenda } from 'agenda';
import { batched, deliverer } from './delivery.js';
import { connectMongo, dueOf, fail, options, range, reminder, report } from './shared.js';

const db = await connectMongo();
const agenda = new Agenda({
  backend: new MongoBackend({ mongo: db, ensureIndex: options.ownIndex }),
  processEvery: 1000,
  removeOnComplete: true,
  maxConcurrency: options.concurrency,
  defaultConcurrency: options.concurrency,
  defaultLockLimit: Math.ceil(options.concurrency / options.names),
});
await agenda.on('error', fail).on('fail', fail).ready;

if (options.role === 'store') {
  const jobs = db.collection('agendaJobs');
  // One job made through its API is copied in bulk.
  await agenda.schedule(dueOf(0), 'model', {});
  const { _id, ...model } = await jobs.findOneAndDelete({});
  await jobs.createIndex({ name: 1, lockedAt: 1, nextRunAt: 1, priority: -1 });
  await jobs.insertMany(range(options.count).map((i) => (
    { ...model, name: `push${i % options.names}`, nextRunAt: dueOf(i), data: reminder(i) }
  )));
  process.exit();
}

const deliver = batched(await deliverer(db));
for (const n of range(options.names)) agenda.define(`push${n}`, (job) => deliver(job.attrs.data));
await agenda.start();
report('ready');
