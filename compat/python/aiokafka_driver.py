"""Answers the commands of driver.go with aiokafka, which has no call to delete a group."""

import asyncio
import sys

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, errors
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment

from lines import REPLICAS, Record, errno, serve


def check(code: int) -> None:
    """Most of the admin's calls return the response as it came."""
    if code:
        raise errors.for_code(code)()


class Driver:
    async def start(self, brokers: str) -> None:
        self.brokers = brokers
        self.admin = AIOKafkaAdminClient(bootstrap_servers=brokers)
        await self.admin.start()
        self.sender = AIOKafkaProducer(bootstrap_servers=brokers, enable_idempotence=True)
        await self.sender.start()

    async def produce(self, topic: str, codec: str, *words: str) -> None:
        compression = None if codec == "default" else codec
        async with AIOKafkaProducer(bootstrap_servers=self.brokers, compression_type=compression) as producer:
            outcomes = [
                await producer.send(topic, record.value, record.key, timestamp_ms=record.timestamp, headers=record.headers)
                for record in map(Record.parse, words)
            ]
            await asyncio.gather(*outcomes)

    async def send(self, topic: str, value: str) -> None:
        await self.sender.send_and_wait(topic, value.encode())

    async def consume(self, topic: str, group: str, count: str) -> list[Record]:
        async with AIOKafkaConsumer(topic, bootstrap_servers=self.brokers, group_id=group, auto_offset_reset="earliest") as consumer:
            messages = [await consumer.getone() for _ in range(int(count))]
        return [Record(each.timestamp, each.key, each.value, each.headers) for each in messages]

    async def create(self, topic: str, partitions: str, key: str, value: str) -> None:
        response = await self.admin.create_topics([NewTopic(topic, int(partitions), REPLICAS, topic_configs={key: value})])
        check(response.to_object()["topic_errors"][0]["error_code"])

    async def topics(self) -> list[str]:
        return list(await self.admin.list_topics())

    async def describe(self, topic: str) -> list[str]:
        (described,) = await self.admin.describe_topics([topic])
        check(described["error_code"])
        return [f"{each['partition']}:{len(each['replicas'])}:{len(each['isr'])}" for each in described["partitions"]]

    async def config(self, topic: str, key: str) -> list[str]:
        (response,) = await self.admin.describe_configs([ConfigResource("topic", topic, {key: None})])
        (described,) = response.to_object()["resources"]
        check(described["error_code"])
        return [entry["config_value"] for entry in described["config_entries"]]

    async def alter(self, topic: str, key: str, value: str) -> None:
        (response,) = await self.admin.alter_configs([ConfigResource("topic", topic, {key: value})])
        check(response.to_object()["resources"][0]["error_code"])

    async def grow(self, topic: str, partitions: str) -> None:
        await self.admin.create_partitions({topic: NewPartitions(int(partitions))})

    async def delete(self, topic: str) -> None:
        response = await self.admin.delete_topics([topic])
        check(response.to_object()["topic_error_codes"][0]["error_code"])

    async def groups(self) -> list[str]:
        return [each[0] for each in await self.admin.list_consumer_groups()]

    async def group(self, group: str) -> list[str]:
        (response,) = await self.admin.describe_consumer_groups([group])
        (described,) = response.to_object()["groups"]
        check(described["error_code"])
        return [described["state"].lower()] + [
            f"{member['client_id']}:{each.partition}"
            for member in described["members"]
            for each in ConsumerProtocolMemberAssignment.decode(member["member_assignment"]).partitions()
        ]

    async def offsets(self, group: str) -> list[str]:
        listed = await self.admin.list_consumer_group_offsets(group)
        return [f"{each.topic}:{each.partition}:{commit.offset}" for each, commit in listed.items()]


if __name__ == "__main__":
    driver, loop = Driver(), asyncio.new_event_loop()
    loop.run_until_complete(driver.start(sys.argv[1]))
    serve(lambda method, words: loop.run_until_complete(getattr(driver, method)(*words)), errno)
