// A member of a group on kafkajs, which speaks the line protocol of member.go.

import { writeSync } from "node:fs";
import { text } from "node:stream/consumers";
import kafkajs from "kafkajs";
import { connect } from "./connect.js";

const [name, brokers, groupId, topic, session, heartbeat] = process.argv.slice(2);

/** @param {unknown[]} words */
const say = (...words) => writeSync(1, [name, ...words].join(" ") + "\n");

/** @type {number[]} */
let owned = [];

function revoke() {
  say("revoked", ...owned);
  owned = [];
}

/**
 * The default assigner. kafkajs has no event for giving partitions up, but it asks for the protocol before each join.
 * @type {import("kafkajs").PartitionAssigner}
 */
function assigner(config) {
  const roundRobin = kafkajs.PartitionAssigners.roundRobin(config);
  return {
    ...roundRobin,
    protocol(subscription) {
      revoke();
      return roundRobin.protocol(subscription);
    },
  };
}

const consumer = connect(brokers, name).consumer({
  groupId,
  sessionTimeout: Number(session),
  heartbeatInterval: Number(heartbeat),
  // It sends no heartbeat during a fetch, which by default may take nearly all of this session.
  maxWaitTimeInMs: Number(heartbeat),
  partitionAssigners: [assigner],
});
// Nor does it notice that its session has ended, while it retries a dead coordinator.
const expiry = setTimeout(() => owned.length > 0 && revoke(), Number(session)).unref();
consumer.on(consumer.events.HEARTBEAT, () => expiry.refresh());
consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
  expiry.refresh();
  owned = payload.memberAssignment[topic] ?? [];
  say("assigned", ...owned);
});
consumer.on(consumer.events.COMMIT_OFFSETS, ({ payload }) => {
  for (const { partition, offset } of payload.topics.flatMap((each) => each.partitions)) {
    say("committed", partition, offset);
  }
});
// After an error that it has given up on, it leaves the group and starts again.
consumer.on(consumer.events.STOP, revoke);
consumer.on(consumer.events.CRASH, ({ payload }) => payload.restart || process.exit(1));

await consumer.connect();
await consumer.subscribe({ topic, fromBeginning: true });
await consumer.run({ eachMessage: async ({ partition, message }) => void say("record", partition, message.offset, message.value) });
await text(process.stdin);
revoke();
await consumer.disconnect();
