// A job a member, which reads up to three windows of history. SIGUSR2 starts the run.
import { once } from 'node:events';
import { connectMongo, inParallel, options, report } from './shared.js';

const TIERS = [['platinum', 696, 720], ['gold', 348, 360], ['silver', 174, 180]];
const DAY = 24 * 3600 * 1000;

const db = await connectMongo({ w: 1, maxPoolSize: 100 });
const [members, history, jobs] = ['members', 'membershipHistory', 'rankJobs']
  .map((name) => db.collection(name));

async function rankOf(memberId) {
  for (const [name, required, window] of TIERS) {
    const filter = { memberId, date: { $gte: new Date(Date.now() - window * DAY) } };
    const days = options.countDocuments
      ? await history.countDocuments(filter)
      : (await history.find(filter).batchSize(1000).toArray()).length;
    if (days >= required) return name;
  }
  return null;
}

const go = once(process, 'SIGUSR2');
report('ready');
await go;

const chosen = await members.find().sort({ _id: 1 }).limit(options.count).toArray();
const todo = chosen.map((member) => ({ memberId: member._id, status: 'pending' }));
await jobs.insertMany(todo);
await inParallel(todo.length, 100, async (i) => {
  const { _id, memberId } = todo[i];
  const rank = await rankOf(memberId);
  await members.updateOne({ _id: memberId }, { $set: { 'subscription.memberRank': rank } });
  await jobs.updateOne({ _id }, { $set: { status: 'completed' } });
});
report('done', { at: Date.now() });
