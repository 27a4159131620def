"""Copies partition 0 of one topic to another on librdkafka, in transactions, of which it aborts every third."""

import itertools
import sys
from collections.abc import Callable

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition


def insist(step: Callable[[], object]) -> None:
    while True:
        try:
            step()
            return
        except KafkaException as failure:
            if not failure.args[0].retriable():
                raise


def main(source: str, target: str, count: str, batch: str, brokers: str) -> None:
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "copiers", "enable.auto.commit": "false"})
    producer = Producer({"bootstrap.servers": brokers, "transactional.id": "copier"})
    insist(producer.init_transactions)
    consumer.assign([TopicPartition(source, 0, 0)])
    values: list[bytes | None] = []
    while len(values) < int(count):
        values += [message.value() for message in consumer.consume(int(count) - len(values), 1) if message.error() is None]

    # After an abort, the group's stable offset says where to go on.
    copied = 0
    for attempt in itertools.count():
        if copied == len(values):
            break
        some = values[copied : copied + int(batch)]
        producer.begin_transaction()
        try:
            for value in some:
                producer.produce(target, value, key=value)
            offsets = [TopicPartition(source, 0, copied + len(some))]
            insist(lambda: producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata()))
            if attempt % 3 != 2:
                insist(producer.commit_transaction)
                copied += len(some)
                continue
            producer.flush()
        except KafkaException as failure:
            if not failure.args[0].txn_requires_abort():
                raise
        insist(producer.abort_transaction)
        copied = max(consumer.committed([TopicPartition(source, 0)])[0].offset, 0)
    consumer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
