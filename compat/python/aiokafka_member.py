"""A member of a group on aiokafka, which speaks the line protocol of member.go."""

import asyncio
import sys
from collections.abc import Iterable

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import KafkaError

from lines import Member


class Listener(ConsumerRebalanceListener):
    def __init__(self, member: Member) -> None:
        self.member = member
        self.uncommitted: dict[TopicPartition, int] = {}

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self.member.say("assigned", *(each.partition for each in assigned))

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self.uncommitted.clear()
        self.member.say("revoked", *(each.partition for each in revoked))


async def main(member: Member) -> None:
    consumer = AIOKafkaConsumer(
        bootstrap_servers=member.brokers,
        client_id=member.name,
        group_id=member.group,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        session_timeout_ms=member.session_ms,
        heartbeat_interval_ms=member.heartbeat_ms,
    )
    listener = Listener(member)
    consumer.subscribe([member.topic], listener=listener)
    async with consumer:
        while member.staying():
            for partition, messages in (await consumer.getmany(timeout_ms=200)).items():
                for message in messages:
                    member.say("record", message.partition, message.offset, (message.value or b"").decode())
                    listener.uncommitted[partition] = message.offset + 1
            if offsets := dict(listener.uncommitted):
                try:
                    await consumer.commit(offsets)
                except KafkaError as refusal:
                    print("commit:", refusal, file=sys.stderr)
                    continue
                listener.uncommitted.clear()
                for partition, offset in offsets.items():
                    member.say("committed", partition.partition, offset)
        listener.on_partitions_revoked(consumer.assignment())


if __name__ == "__main__":
    asyncio.run(main(Member(*sys.argv[1:])))
