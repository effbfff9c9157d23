// Wraps a peer, which the bundler names "peer", and counts the rows that Cloudflare would bill.
// Local objects share one isolate, so wrapping the storage prototypes covers every class.

import worker, { Session as Unmetered } from "peer";

export * from "peer";

const DAY_MS = 86_400_000;

const wrapped = new WeakSet();
/** A cursor's count can grow as it is read, so they are added up only when asked. */
const cursors = [];
const alarms = new Map();
let otherWrites = 0;

/** Calls `observe(receiver, args, result)` after each call of an observed method. */
function watch(instance, observers) {
  const prototype = Object.getPrototypeOf(instance);
  if (wrapped.has(prototype)) return;
  wrapped.add(prototype);
  for (const [name, observe] of Object.entries(observers)) {
    const original = prototype[name];
    prototype[name] = function (...args) {
      const result = original.apply(this, args);
      observe(this, args, result);
      return result;
    };
  }
}

function countKeys(_, [keys]) {
  otherWrites += typeof keys === "string" ? 1 : Object.keys(keys).length;
}

const KEY_WRITES = { put: countKeys, delete: countKeys };
const ALARM_WRITES = {
  setAlarm(storage, [time]) {
    otherWrites += 1;
    alarms.set(storage, Number(time));
  },
  deleteAlarm(storage) {
    otherWrites += 1;
    alarms.delete(storage);
  },
};

/** An asynchronous transaction writes through an object of its own. */
function watchTransactions(storage) {
  const { transaction } = storage;
  storage.transaction = (work) =>
    transaction.call(storage, (writer) => {
      watch(writer, { ...KEY_WRITES, ...ALARM_WRITES });
      return work(writer);
    });
}

export class Session extends Unmetered {
  constructor(state, env) {
    const { storage } = state;
    watch(storage, { ...KEY_WRITES, ...ALARM_WRITES });
    watch(storage.kv, KEY_WRITES);
    watch(storage.sql, { exec: (_, _args, cursor) => cursors.push(cursor) });
    watchTransactions(storage);
    super(state, env);
  }
}

export default {
  fetch(request, env, context) {
    if (new URL(request.url).pathname !== "/meter") return worker.fetch(request, env, context);
    return Response.json({
      rows: cursors.reduce((sum, cursor) => sum + cursor.rowsWritten, otherWrites),
      // The alarm that erases a task rings in a month, and no measure waits for that.
      lastAlarmAt: Math.max(0, ...[...alarms.values()].filter((at) => at < Date.now() + DAY_MS)),
    });
  },
};
