"""A member of a group on librdkafka, which speaks the line protocol of member.go.

Its first argument is the group protocol.
"""

import sys

from confluent_kafka import Consumer, KafkaException, TopicPartition

from lines import Member


def main(protocol: str, member: Member) -> None:
    settings = {
        "group.protocol": protocol,
        "client.id": member.name,
        "bootstrap.servers": member.brokers,
        "group.id": member.group,
        "auto.offset.reset": "earliest",
        "enable.auto.commit": "false",
    }
    if protocol == "classic":
        settings |= {"session.timeout.ms": str(member.session_ms), "heartbeat.interval.ms": str(member.heartbeat_ms)}
    consumer = Consumer(settings)
    uncommitted: dict[int, TopicPartition] = {}

    def assigned(_: Consumer, partitions: list[TopicPartition]) -> None:
        member.say("assigned", *(each.partition for each in partitions))

    def revoked(_: Consumer, partitions: list[TopicPartition]) -> None:
        for each in partitions:
            uncommitted.pop(each.partition, None)
        member.say("revoked", *(each.partition for each in partitions))

    def commit() -> None:
        try:
            answers = consumer.commit(offsets=list(uncommitted.values()), asynchronous=False)
        except KafkaException as refusal:
            print("commit:", refusal, file=sys.stderr)
            return
        for answer in answers:
            if answer.error is None:
                member.say("committed", answer.partition, answer.offset)
                del uncommitted[answer.partition]

    consumer.subscribe([member.topic], on_assign=assigned, on_revoke=revoked)
    while member.staying():
        message = consumer.poll(0.2)
        while message is not None:
            partition, offset, value = message.partition(), message.offset(), message.value()
            if message.error() is not None or partition is None or offset is None or value is None:
                raise KafkaException(message.error())
            member.say("record", partition, offset, value.decode())
            uncommitted[partition] = TopicPartition(member.topic, partition, offset + 1)
            message = consumer.poll(0)
        if uncommitted:
            commit()
    consumer.close()


if __name__ == "__main__":
    main(sys.argv[1], Member(*sys.argv[2:]))
