"""The line protocols of driver.go and member.go."""

import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

REPLICAS = 3


class Record(NamedTuple):
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]

    @staticmethod
    def parse(word: str) -> "Record":
        def data(field: str) -> bytes | None:
            return None if field == "-" else bytes.fromhex(field)

        timestamp, key, value, *headers = word.split(",")
        return Record(int(timestamp), data(key), data(value), list(zip(headers[::2], map(data, headers[1::2]))))

    def __str__(self) -> str:
        def field(data: bytes | None) -> str:
            return "-" if data is None else data.hex()

        headers = "".join(f",{name},{field(value)}" for name, value in self.headers)
        return f"{self.timestamp},{field(self.key)},{field(self.value)}{headers}"


def serve(call: Callable[[str, list[str]], Iterable[object] | None], code: Callable[[Exception], int]) -> None:
    """Answers each command with call(METHOD, WORDS), until the input ends."""
    for line in sys.stdin:
        command, *words = line.split()
        try:
            print("ok", *(call(command.replace("-", "_"), words) or ()), flush=True)
        except Exception as failure:
            if code(failure) <= 0:
                traceback.print_exc()
            print("error", code(failure), repr(str(failure)), flush=True)


def errno(failure: Exception) -> int:
    """Returns Kafka's number for an error of kafka-python's or aiokafka's."""
    return getattr(failure, "errno", None) or -1


class Member:
    """A member's arguments, its events, and the end of its input."""

    def __init__(self, name: str, brokers: str, group: str, topic: str, session_ms: str, heartbeat_ms: str) -> None:
        self.name, self.brokers, self.group, self.topic = name, brokers, group, topic
        self.session_ms, self.heartbeat_ms = int(session_ms), int(heartbeat_ms)
        self._input = threading.Thread(target=sys.stdin.read, daemon=True)
        self._input.start()

    def staying(self) -> bool:
        return self._input.is_alive()

    def say(self, *words: object) -> None:
        os.write(sys.stdout.fileno(), (" ".join(map(str, (self.name, *words))) + "\n").encode())
