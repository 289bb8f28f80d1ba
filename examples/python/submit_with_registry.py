"""Runs a job through Confluent's Avro serializer and a Schema Registry. See docs/protocol.md.

    pip install -r requirements.txt
    python submit_with_registry.py localhost:9092 http://localhost:8081 hello
"""

import getpass
import sys
import time
import uuid

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

brokers, registry_url, application, prefix = [*sys.argv[1:], "heddle."][:4]
requests, replies = prefix + "requests", prefix + "replies"

# `heddle init --schema-registry` has registered both schemas.
registry = SchemaRegistryClient({"url": registry_url})
serialize = AvroSerializer(registry, conf={"auto.register.schemas": False, "use.latest.version": True})
deserialize = AvroDeserializer(registry, return_record_name=True)

# Replies are read from before the call is sent. librdkafka wants a group's name, although this consumer joins none.
consumer = Consumer({"bootstrap.servers": brokers, "group.id": "unused", "enable.auto.commit": False})
places = [TopicPartition(replies, number) for number in consumer.list_topics(replies).topics[replies].partitions]
for place in places:
    _, place.offset = consumer.get_watermark_offsets(place)
consumer.assign(places)

submit = {
    "nonce": uuid.uuid4().hex,
    "sentAtMs": int(time.time() * 1000),
    "requests": [{"id": "main", "launch": {"command": ["echo", "hi"]}}],
}
call = {"application": application, "user": getpass.getuser(), "body": ("heddle.Submit", submit)}
producer = Producer({"bootstrap.servers": brokers})
producer.produce(requests, serialize(call, SerializationContext(requests, MessageField.VALUE)), application)
producer.flush()

while True:
    message = consumer.poll(1)
    # A reply in another framing is for someone else who called for this application.
    if message is None or message.key() != application.encode() or message.value()[0] != 0:
        continue
    reply = deserialize(message.value(), SerializationContext(replies, MessageField.VALUE))
    for name, fields in reply["answers"] + reply["notices"]:
        print(name.removeprefix("heddle."), fields, flush=True)
        if name in ("heddle.Finished", "heddle.Refused"):
            consumer.close()
            sys.exit(fields.get("outcome") != "SUCCEEDED")
