// Answers the commands of driver.go with kafkajs.

import { createInterface } from "node:readline";
import kafkajs from "kafkajs";
import { connect } from "./connect.js";

const replicas = 3;
const topicAlreadyExists = 36;
const type = kafkajs.ConfigResourceTypes.TOPIC;

const kafka = connect(process.argv[2]);
const admin = kafka.admin();
const sender = kafka.producer({ idempotent: true });

/** @param {string} field */
const parse = (field) => (field === "-" ? null : Buffer.from(field, "hex"));

/** @param {Buffer | string | null | undefined} data */
const format = (data) => data?.toString("hex") ?? "-";

/**
 * @param {string} word
 * @returns {import("kafkajs").Message}
 */
function parseRecord(word) {
  const [timestamp, key, value, ...rest] = word.split(",");
  /** @type {Record<string, Buffer[]>} */
  const headers = {};
  for (let i = 0; i < rest.length; i += 2) {
    (headers[rest[i]] ??= []).push(Buffer.from(rest[i + 1], "hex"));
  }
  return { timestamp, key: parse(key), value: parse(value), headers };
}

/** @param {import("kafkajs").KafkaMessage} message */
function formatRecord({ timestamp, key, value, headers = {} }) {
  const pairs = Object.entries(headers).flatMap(([name, values]) => [values].flat().flatMap((each) => [name, format(each)]));
  return [timestamp, format(key), format(value), ...pairs].join(",");
}

/** @type {Record<string, (...words: string[]) => Promise<string[] | void>>} */
const commands = {
  async produce(topic, codec, ...words) {
    const producer = kafka.producer();
    await producer.connect();
    const compression = codec === "gzip" ? kafkajs.CompressionTypes.GZIP : undefined;
    await producer.send({ topic, compression, messages: words.map(parseRecord) });
    await producer.disconnect();
  },

  async send(topic, value) {
    await sender.send({ topic, messages: [{ value }] });
  },

  async consume(topic, groupId, count) {
    // Disconnecting waits for the last fetch, which by default takes five seconds.
    const consumer = kafka.consumer({ groupId, maxWaitTimeInMs: 1000 });
    await consumer.connect();
    await consumer.subscribe({ topic, fromBeginning: true });
    /** @type {string[]} */
    const words = [];
    await new Promise((resolve, reject) => {
      consumer.on(consumer.events.CRASH, ({ payload }) => reject(payload.error));
      consumer.on(consumer.events.END_BATCH_PROCESS, () => words.length >= Number(count) && resolve(undefined));
      consumer.run({ eachMessage: async ({ message }) => void words.push(formatRecord(message)) }).catch(reject);
    });
    await consumer.disconnect();
    return words;
  },

  async create(topic, partitions, name, value) {
    const topics = [{ topic, numPartitions: Number(partitions), replicationFactor: replicas, configEntries: [{ name, value }] }];
    if (!(await admin.createTopics({ topics }))) {
      throw { code: topicAlreadyExists }; // That is the one error for which it returns false.
    }
  },

  topics: () => admin.listTopics(),

  async describe(topic) {
    const { topics } = await admin.fetchTopicMetadata({ topics: [topic] });
    return topics[0].partitions.map((each) => `${each.partitionId}:${each.replicas.length}:${each.isr.length}`);
  },

  async config(name, key) {
    const { resources } = await admin.describeConfigs({ resources: [{ type, name, configNames: [key] }], includeSynonyms: false });
    return resources[0].configEntries.map((entry) => entry.configValue);
  },

  async alter(topic, name, value) {
    await admin.alterConfigs({ resources: [{ type, name: topic, configEntries: [{ name, value }] }], validateOnly: false });
  },

  async grow(topic, partitions) {
    await admin.createPartitions({ topicPartitions: [{ topic, count: Number(partitions) }] });
  },

  delete: (topic) => admin.deleteTopics({ topics: [topic] }),

  groups: async () => (await admin.listGroups()).groups.map((each) => each.groupId),

  async group(groupId) {
    const [{ state, members }] = (await admin.describeGroups([groupId])).groups;
    const owned = members.flatMap(({ clientId, memberAssignment }) => {
      const byTopic = kafkajs.AssignerProtocol.MemberAssignment.decode(memberAssignment)?.assignment ?? {};
      return Object.values(byTopic).flatMap((partitions) => partitions.map((partition) => `${clientId}:${partition}`));
    });
    return [state.toLowerCase(), ...owned];
  },

  async offsets(groupId) {
    const topics = await admin.fetchOffsets({ groupId });
    return topics.flatMap(({ topic, partitions }) => partitions.map((each) => `${topic}:${each.partition}:${each.offset}`));
  },

  async "delete-group"(groupId) {
    await admin.deleteGroups([groupId]);
  },
};

/**
 * Finds Kafka's number for an error, in whichever way kafkajs has wrapped it.
 * @typedef {{code?: number, cause?: Failure, errors?: Failure[], groups?: {error: Failure}[]}} Failure
 * @param {Failure | undefined} failure
 * @returns {number}
 */
const code = (failure) => (failure ? (failure.code ?? code(failure.errors?.[0] ?? failure.groups?.[0].error ?? failure.cause)) : -1);

await Promise.all([admin.connect(), sender.connect()]);
for await (const line of createInterface({ input: process.stdin })) {
  const [command, ...words] = line.split(" ");
  try {
    console.log(["ok", ...((await commands[command](...words)) ?? [])].join(" "));
  } catch (failure) {
    console.log("error", code(/** @type {Failure} */ (failure)), JSON.stringify(String(failure)));
  }
}
await Promise.all([admin.disconnect(), sender.disconnect()]);
