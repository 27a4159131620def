"""A member of a group on librdkafka, which speaks the line protocol of member.go.

Its first argument is the group protocol.
"""

import os
import sys
import threading

from confluent_kafka import Consumer, KafkaException, TopicPartition


def main(protocol: str, name: str, brokers: str, group: str, topic: str, session_ms: str, heartbeat_ms: str) -> None:
    settings = {
        "group.protocol": protocol,
        "client.id": name,
        "bootstrap.servers": brokers,
        "group.id": group,
        "auto.offset.reset": "earliest",
        "enable.auto.commit": "false",
    }
    if protocol == "classic":
        settings |= {"session.timeout.ms": session_ms, "heartbeat.interval.ms": heartbeat_ms}
    consumer = Consumer(settings)
    uncommitted: dict[int, TopicPartition] = {}

    def say(*words: object) -> None:
        os.write(sys.stdout.fileno(), (" ".join(map(str, (name, *words))) + "\n").encode())

    def assigned(_: Consumer, partitions: list[TopicPartition]) -> None:
        say("assigned", *(each.partition for each in partitions))

    def revoked(_: Consumer, partitions: list[TopicPartition]) -> None:
        for each in partitions:
            uncommitted.pop(each.partition, None)
        say("revoked", *(each.partition for each in partitions))

    def commit() -> None:
        try:
            answers = consumer.commit(offsets=list(uncommitted.values()), asynchronous=False)
        except KafkaException as refusal:
            print("commit:", refusal, file=sys.stderr)
            return
        for answer in answers:
            if answer.error is None:
                say("committed", answer.partition, answer.offset)
                del uncommitted[answer.partition]

    staying = threading.Thread(target=sys.stdin.read, daemon=True)
    staying.start()
    consumer.subscribe([topic], on_assign=assigned, on_revoke=revoked)
    while staying.is_alive():
        message = consumer.poll(0.2)
        while message is not None:
            partition, offset, value = message.partition(), message.offset(), message.value()
            if message.error() is not None or partition is None or offset is None or value is None:
                raise KafkaException(message.error())
            say("record", partition, offset, value.decode())
            uncommitted[partition] = TopicPartition(topic, partition, offset + 1)
            message = consumer.poll(0)
        if uncommitted:
            commit()
    consumer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
