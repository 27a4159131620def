"""A member of a group on kafka-python, which speaks the line protocol of member.go."""

import logging
import sys
from collections.abc import Iterable

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError

from lines import Member


class Listener(ConsumerRebalanceListener):
    def __init__(self, member: Member) -> None:
        self.member = member
        self.uncommitted: dict[TopicPartition, OffsetAndMetadata] = {}

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self.member.say("assigned", *(each.partition for each in assigned))

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self.uncommitted.clear()
        self.member.say("revoked", *(each.partition for each in revoked))


def main(member: Member) -> None:
    logging.basicConfig()
    consumer = KafkaConsumer(
        bootstrap_servers=member.brokers.split(","),
        client_id=member.name,
        group_id=member.group,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        session_timeout_ms=member.session_ms,
        heartbeat_interval_ms=member.heartbeat_ms,
    )
    listener = Listener(member)
    consumer.subscribe([member.topic], listener=listener)
    while member.staying():
        for partition, messages in consumer.poll(200).items():
            for message in messages:
                member.say("record", message.partition, message.offset, message.value.decode())
                listener.uncommitted[partition] = OffsetAndMetadata(message.offset + 1, "", message.leader_epoch)
        if offsets := dict(listener.uncommitted):
            try:
                consumer.commit(offsets)
            except KafkaError as refusal:
                print("commit:", refusal, file=sys.stderr)
                continue
            listener.uncommitted.clear()
            for partition, commit in offsets.items():
                member.say("committed", partition.partition, commit.offset)
    listener.on_partitions_revoked(consumer.assignment())
    consumer.close()


if __name__ == "__main__":
    main(Member(*sys.argv[1:]))
