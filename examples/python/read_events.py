"""Prints every decision of the cluster as a line of JSON, with an ordinary consumer group. See docs/kafka.md.

    pip install -r requirements.txt
    python read_events.py localhost:9092
"""

import io
import json
import sys
from pathlib import Path

import fastavro
from confluent_kafka import Consumer
from fastavro.schema import fingerprint, to_parsing_canonical_form

brokers, prefix = [*sys.argv[1:], "heddle."][:2]
schema = json.loads((Path(__file__).resolve().parents[2] / "schemas/standalone/Batch.avsc").read_text())
header = b"\xc3\x01" + bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))
parsed = fastavro.parse_schema(schema)

consumer = Consumer({"bootstrap.servers": brokers, "group.id": prefix + "auditors", "auto.offset.reset": "earliest"})
consumer.subscribe([prefix + "events"])
revision = 0
generations = set()
while True:
    message = consumer.poll(1)
    if message is None or message.error() or dict(message.headers() or []).get("type") != b"Batch":
        continue
    if not message.value().startswith(header):
        sys.exit("another version of Heddle wrote this batch: use that version's Batch.avsc")
    batch = fastavro.schemaless_reader(io.BytesIO(message.value()[len(header) :]), parsed, return_record_name=True)
    for name, fields in batch["events"]:
        # After a restore that lost batches, the log goes on from here, and what was read from this revision on is void.
        if name == "heddle.GenerationStarted" and fields["nextContainer"] not in generations:
            generations.add(fields["nextContainer"])
            revision = min(revision, batch["revision"] - 1)
    if batch["revision"] <= revision:
        continue
    if revision and batch["revision"] > revision + 1:
        print(f"revisions {revision + 1} to {batch['revision'] - 1} are only in `heddle export`", file=sys.stderr)
    revision = batch["revision"]
    for name, fields in batch["events"]:
        print(json.dumps({"revision": revision, "type": name.removeprefix("heddle."), **fields}), flush=True)
