"""Answers the commands of driver.go with librdkafka."""

import sys

from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaError, KafkaException, Producer, TopicCollection
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType
from confluent_kafka.cimpl import NewPartitions, NewTopic

from lines import REPLICAS, Record, serve


class Driver:
    def __init__(self, brokers: str) -> None:
        self.settings = {"bootstrap.servers": brokers}
        self.admin = AdminClient({**self.settings})
        self.sender = Producer(self.settings | {"enable.idempotence": "true"})

    def produce(self, topic: str, codec: str, *words: str) -> None:
        producer = Producer(self.settings | ({} if codec == "default" else {"compression.codec": codec}))
        outcomes: list[KafkaError | None] = []
        for record in map(Record.parse, words):
            producer.produce(
                topic,
                record.value,
                record.key,
                timestamp=record.timestamp,
                headers=[(name, value) for name, value in record.headers],
                on_delivery=lambda failure, _: outcomes.append(failure),
            )
        producer.flush()
        for failure in filter(None, outcomes):
            raise KafkaException(failure)

    def send(self, topic: str, value: str) -> None:
        outcomes: list[KafkaError | None] = []
        self.sender.produce(topic, value.encode(), on_delivery=lambda failure, _: outcomes.append(failure))
        self.sender.flush()
        for failure in filter(None, outcomes):
            raise KafkaException(failure)

    def consume(self, topic: str, group: str, count: str) -> list[Record]:
        consumer = Consumer(self.settings | {"group.id": group, "auto.offset.reset": "earliest"})
        consumer.subscribe([topic])
        records = []
        for message in consumer.consume(int(count)):
            if message.error() is not None:
                raise KafkaException(message.error())
            headers = message.headers() or []
            assert isinstance(headers, list)
            pairs = [(name, value) for name, value in headers if not isinstance(value, str)]
            records.append(Record(message.timestamp()[1], message.key(), message.value(), pairs))
        consumer.close()
        return records

    def create(self, topic: str, partitions: str, key: str, value: str) -> None:
        self.admin.create_topics([NewTopic(topic, int(partitions), REPLICAS, config={key: value})])[topic].result()

    def topics(self) -> list[str]:
        return list(self.admin.list_topics().topics)

    def describe(self, topic: str) -> list[str]:
        description = self.admin.describe_topics(TopicCollection([topic]))[topic].result()
        return [f"{each.id}:{len(each.replicas)}:{len(each.isr)}" for each in description.partitions]

    def config(self, topic: str, key: str) -> list[str]:
        resource = ConfigResource(ResourceType.TOPIC, topic)
        return [self.admin.describe_configs([resource])[resource].result()[key].value]

    def alter(self, topic: str, key: str, value: str) -> None:
        entry = ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[entry])
        self.admin.incremental_alter_configs([resource])[resource].result()

    def grow(self, topic: str, partitions: str) -> None:
        self.admin.create_partitions([NewPartitions(topic, int(partitions))])[topic].result()

    def delete(self, topic: str) -> None:
        self.admin.delete_topics([topic])[topic].result()

    def groups(self) -> list[str]:
        listed = self.admin.list_consumer_groups().result()
        for failure in listed.errors:
            raise KafkaException(failure)
        return [each.group_id for each in listed.valid]

    def group(self, group: str) -> list[str]:
        described = self.admin.describe_consumer_groups([group])[group].result()
        owned = [f"{m.client_id}:{each.partition}" for m in described.members for each in m.assignment.topic_partitions]
        return [described.state.name.lower(), *owned]

    def offsets(self, group: str) -> list[str]:
        listed = self.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])[group].result()
        return [f"{each.topic}:{each.partition}:{each.offset}" for each in listed.topic_partitions]

    def delete_group(self, group: str) -> None:
        self.admin.delete_consumer_groups([group])[group].result()


if __name__ == "__main__":
    driver = Driver(sys.argv[1])
    serve(
        lambda method, words: getattr(driver, method)(*words),
        lambda failure: failure.args[0].code() if isinstance(failure, KafkaException) else -1,
    )
