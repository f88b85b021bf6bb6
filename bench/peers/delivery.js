// How the schedulers turn reminders into pushes: with one lookup and one sendEach() a batch.
import { message, options } from './shared.js';

// Turns single calls into calls of run(items): at most options.batch, gathered for at most 10 ms.
export function batched(run) {
  let open = null;
  function flush() {
    const { items, timer, resolve } = open;
    open = null;
    clearTimeout(timer);
    resolve(run(items));
  }
  return (item) => {
    open ??= { items: [], timer: setTimeout(flush, 10), ...Promise.withResolvers() };
    const { items, promise } = open;
    if (items.push(item) >= options.batch) flush();
    return promise;
  };
}

export async function deliverer(db) {
  const { send } = await import('./fcm.js');
  return async (reminders) => {
    const ids = reminders.map((reminder) => reminder.userId);
    const users = db.collection('users').find({ _id: { $in: ids } }).batchSize(ids.length + 1);
    const tokens = new Map((await users.toArray()).map((user) => [user._id, user.fcmToken]));
    await send(reminders.map((reminder) => message(reminder, tokens.get(reminder.userId))));
  };
}
