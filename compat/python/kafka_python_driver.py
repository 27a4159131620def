"""Answers the commands of driver.go with kafka-python."""

import re
import sys

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.admin import ConfigResource

from lines import REPLICAS, Record, errno, serve


def check(outcome: str | None) -> None:
    """Raises the error that some of the calls give only as text, with its name."""
    if outcome not in (None, "OK"):
        name = re.search(r"\w+Error", str(outcome))
        raise getattr(errors, name[0])(outcome) if name else RuntimeError(outcome)


class Driver:
    def __init__(self, brokers: str) -> None:
        self.brokers = brokers.split(",")
        self.admin = KafkaAdminClient(bootstrap_servers=self.brokers)
        self.sender = KafkaProducer(bootstrap_servers=self.brokers, enable_idempotence=True)

    def produce(self, topic: str, codec: str, *words: str) -> None:
        producer = KafkaProducer(bootstrap_servers=self.brokers, compression_type=None if codec == "default" else codec)
        outcomes = [
            producer.send(topic, record.value, record.key, record.headers, timestamp_ms=record.timestamp)
            for record in map(Record.parse, words)
        ]
        for outcome in outcomes:
            outcome.get()
        producer.close()

    def send(self, topic: str, value: str) -> None:
        self.sender.send(topic, value.encode()).get()

    def consume(self, topic: str, group: str, count: str) -> list[Record]:
        consumer = KafkaConsumer(topic, bootstrap_servers=self.brokers, group_id=group, auto_offset_reset="earliest")
        messages = [next(consumer) for _ in range(int(count))]
        consumer.close()
        return [Record(each.timestamp, each.key, each.value, each.headers) for each in messages]

    def create(self, topic: str, partitions: str, key: str, value: str) -> None:
        details = {"num_partitions": int(partitions), "replication_factor": REPLICAS, "configs": {key: value}}
        self.admin.create_topics({topic: details})

    def topics(self) -> list[str]:
        return list(self.admin.list_topics())

    def describe(self, topic: str) -> list[str]:
        (described,) = self.admin.describe_topics([topic])
        if described["error_code"]:
            raise errors.for_code(described["error_code"])()
        return [f"{p['partition_index']}:{len(p['replica_nodes'])}:{len(p['isr_nodes'])}" for p in described["partitions"]]

    def config(self, topic: str, key: str) -> list[str]:
        described = self.admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
        return [described["topic"][topic][key]["value"]]

    def alter(self, topic: str, key: str, value: str) -> None:
        check(self.admin.alter_configs([ConfigResource("topic", topic, {key: value})])["topic"][topic])

    def grow(self, topic: str, partitions: str) -> None:
        self.admin.create_partitions({topic: int(partitions)})

    def delete(self, topic: str) -> None:
        self.admin.delete_topics([topic])

    def groups(self) -> list[str]:
        return [each["group_id"] for each in self.admin.list_groups()]

    def group(self, group: str) -> list[str]:
        described = self.admin.describe_groups([group])[group]
        check(described["error"])
        return [described["group_state"].lower()] + [
            f"{member['client_id']}:{partition}"
            for member in described["members"]
            for topic in member["member_assignment"]["assigned_partitions"]
            for partition in topic["partitions"]
        ]

    def offsets(self, group: str) -> list[str]:
        listed = self.admin.list_group_offsets(group)[group]
        return [f"{each.topic}:{each.partition}:{commit.offset}" for each, commit in listed.items()]

    def delete_group(self, group: str) -> None:
        check(self.admin.delete_groups([group])[group])


if __name__ == "__main__":
    driver = Driver(sys.argv[1])
    serve(lambda method, words: getattr(driver, method)(*words), errno)
