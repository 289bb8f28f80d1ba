"""A master that keeps one database and two web containers running. See docs/protocol.md.

    pip install -r requirements.txt
    python master.py localhost:9092 shop

Kill it and start it again: it finds its containers, with their roles. Ctrl-C ends the application.
"""

import argparse
import getpass
import io
import signal
import sys
import time
import uuid
from pathlib import Path
from typing import Any

import fastavro
from confluent_kafka import Consumer, Producer, TopicPartition, murmur2
from fastavro.schema import fingerprint, load_schema, to_parsing_canonical_form

WANTED = {"database": 1, "web": 2}
Record = dict[str, Any]


def load(name: str) -> tuple[Any, bytes]:
    """A schema, and the ten bytes that start each of its messages."""
    schema = load_schema(str(Path(__file__).resolve().parents[2] / "schemas" / name))
    return schema, b"\xc3\x01" + bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))


CALL, CALL_HEADER = load("requests.avsc")
REPLY, REPLY_HEADER = load("replies.avsc")


class Topics:
    """Sends one application's calls, and reads its replies."""

    def __init__(self, brokers: str, application: str, prefix: str, setting: list[str]) -> None:
        self.application, self.key, self.prefix = application, application.encode(), prefix
        settings = {"bootstrap.servers": brokers} | dict(each.split("=", 1) for each in setting)
        self.producer = Producer(settings)
        # librdkafka wants a group's name, although this consumer joins none.
        self.consumer = Consumer(settings | {"group.id": "unused", "enable.auto.commit": False})
        topic = prefix + "replies"
        partitions = self.consumer.list_topics(timeout=30).topics[topic].partitions
        place = TopicPartition(topic, murmur2(self.key, len(partitions)))
        _, place.offset = self.consumer.get_watermark_offsets(place, timeout=30)
        self.consumer.assign([place])

    def send(self, kind: str, body: Record) -> None:
        call = {"application": self.application, "user": getpass.getuser(), "body": ("heddle." + kind, body)}
        value = io.BytesIO()
        fastavro.schemaless_writer(value, CALL, call)
        self.producer.produce(self.prefix + "requests", CALL_HEADER + value.getvalue(), self.key)
        self.producer.poll(0)

    def receive(self) -> Record:
        message = self.consumer.poll(0.1)
        mine = message is not None and not message.error() and message.key() == self.key
        # A reply in another schema is for another program that has used this id.
        if not mine or not message.value().startswith(REPLY_HEADER):
            return {"answers": [], "after": 0, "notices": []}
        return fastavro.schemaless_reader(io.BytesIO(message.value()[10:]), REPLY, return_record_name=True)

    def register(self) -> list[Record]:
        """All the pages of one answer."""
        call = {"nonce": uuid.uuid4().hex, "sentAtMs": int(time.time() * 1000)}
        pages: dict[int, dict[int, Record]] = {}
        while True:
            self.send("Register", call)
            resend_at = time.monotonic() + 2
            while time.monotonic() < resend_at:
                for kind, answer in self.receive()["answers"]:
                    if kind == "heddle.Closed" or (kind == "heddle.Refused" and answer["nonce"] == call["nonce"]):
                        sys.exit(f"cannot register: {answer}")
                    if kind == "heddle.Registered" and answer["nonce"] == call["nonce"]:
                        alike = pages.setdefault(answer["asOf"], {})
                        alike[answer["page"]] = answer
                        if len(alike) == answer["pages"]:
                            return list(alike.values())


def main(topics: Topics) -> None:
    pages = topics.register()
    # The pages reflect the notices up to asOf, and this master has no other use for those.
    attempt, sequence, received = pages[0]["attempt"], pages[0]["nextSequence"], pages[0]["asOf"]
    missing = dict(WANTED)
    print(f"attempt {attempt}")
    for page in pages:
        for container in page["containers"]:
            print(f"found {container['role']} {container['id']} on {container['node']}")
            missing[container["role"]] -= 1
        for request in page["requests"]:
            missing[request["role"]] -= request["open"]

    unanswered: Record | None = None
    latest, send_at, interrupts = received, 0.0, []
    signal.signal(signal.SIGINT, lambda number, _frame: interrupts.append(number))
    while True:
        if unanswered is None and any(missing.values()):
            work = {"size": {"cpuMilli": 100, "memoryMiB": 64}, "launch": {"command": ["sleep", "3600"]}}
            requests = [
                {"id": f"{role}-{attempt}-{sequence}", "role": role, "count": count, **work}
                for role, count in missing.items()
                if count > 0
            ]
            unanswered = {"attempt": attempt, "sequence": sequence, "requests": requests}
            missing, sequence, send_at = dict.fromkeys(WANTED, 0), sequence + 1, 0.0
        if time.monotonic() >= send_at:
            send_at = time.monotonic() + 1
            if interrupts:
                topics.send("Finish", {"attempt": attempt})
            elif unanswered:
                topics.send("Allocate", unanswered)
            else:
                topics.send("KeepAlive", {"attempt": attempt, "received": received, "resend": latest > received})

        reply = topics.receive()
        for kind, answer in reply["answers"]:
            if kind == "heddle.Closed":
                return print(f"closed {answer['outcome']}")
            if kind == "heddle.Refused" and answer["attempt"] == attempt:
                sys.exit(f"{answer['reason']}: {answer['message']}")
            if kind == "heddle.Accepted" and (answer["attempt"], answer["sequence"]) == (attempt, sequence - 1):
                unanswered = None
        latest = max(latest, reply["after"] + len(reply["notices"]))
        for number, (kind, notice) in enumerate(reply["notices"], reply["after"] + 1):
            if number != received + 1:
                continue  # A repeat, or beyond a gap that the next KeepAlive will fill.
            received = number
            if kind == "heddle.Granted":
                for container in notice["containers"]:
                    print(f"granted {notice['role']} {container['id']} on {container['node']}")
            elif kind == "heddle.Ended":
                print(f"ended {notice['role']} {notice['container']} as {notice['reason']}")
                missing[notice["role"]] += 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("brokers")
    parser.add_argument("application")
    parser.add_argument("--prefix", default="heddle.", help="of the cluster's topics")
    parser.add_argument("-X", dest="setting", action="append", default=[], help="for librdkafka: compression.type=zstd")
    sys.stdout.reconfigure(line_buffering=True)
    main(Topics(**vars(parser.parse_args())))
