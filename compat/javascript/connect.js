import kafkajs from "kafkajs";

/**
 * Returns a client that logs to standard error, since standard output carries a line protocol.
 * @param {string} brokers
 * @param {string} [clientId]
 */
export function connect(brokers, clientId) {
  return new kafkajs.Kafka({
    brokers: brokers.split(","),
    clientId,
    logCreator: () => (entry) => console.error(entry.label, entry.log.message, entry.log.error ?? ""),
  });
}
