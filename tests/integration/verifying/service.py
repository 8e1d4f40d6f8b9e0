"""A service for `dogear verify` to judge: it copies IN to OUT. Usage: service.py GROUP IN OUT [TRAIT...]

Without a trait it is correct. Each trait is a bug, or another way of being correct.
"""

import json
import os
import queue
import signal
import sys
import threading
import time

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

GROUP, IN, OUT, *TRAITS = sys.argv[1:]
COMMON = {"bootstrap.servers": os.environ["DOGEAR_BOOTSTRAP"], "client.id": "copy-" + os.environ["DOGEAR_INSTANCE"]}
TRANSACTIONAL = "transactional" in TRAITS
# The last two keep librdkafka from hanging in a transaction.
TRANSACTIONS = {
    "transactional.id": GROUP + COMMON["client.id"],
    "linger.ms": 1000,
    "metadata.recovery.strategy": "none",
}

producer = Producer(COMMON | (TRANSACTIONS if TRANSACTIONAL else {}))
consumer = Consumer(
    COMMON
    | {"group.id": GROUP, "enable.auto.commit": "worker" in TRAITS, "auto.commit.interval.ms": 500}
    | ({"group.protocol": "consumer"} if "kip-848" in TRAITS else {})
    | ({"partition.assignment.strategy": "cooperative-sticky"} if "cooperative" in TRAITS else {})
)
stopping, work, done = threading.Event(), queue.Queue(), {}


def send(record, on_delivery=None):
    value = json.dumps({"order": json.loads(record.value())})
    producer.produce(OUT, value, record.key(), headers=record.headers(), on_delivery=on_delivery)


def write(batch):
    failed = []
    for record in batch:
        send(record, lambda error, _, record=record: error and failed.append(record))
    producer.flush()
    if failed and "dead-letters" in TRAITS:
        for record in failed:
            producer.produce(OUT + "-dead", record.value(), record.key())
        producer.flush()
    elif failed and "ignores-errors" not in TRAITS:
        write(failed)


def offsets(batch):
    step = 0 if "one-short" in TRAITS else 2 if "one-past" in TRAITS else 1
    if "keeps-lost-partitions" not in TRAITS:
        done.clear()
    done.update({record.partition(): record.offset() + step for record in batch})
    return [TopicPartition(IN, partition, offset) for partition, offset in done.items()]


def commit(batch):
    try:
        consumer.commit(offsets=offsets(batch), asynchronous=False)
    except KafkaException:
        if "dies" in TRAITS:
            raise
        if "hangs" in TRAITS:
            time.sleep(3600)


def patiently(call, *arguments):
    try:
        call(*arguments)
    except KafkaException as error:
        if not error.args[0].retriable():
            raise
        patiently(call, *arguments)


def transact(batch):
    producer.begin_transaction()
    try:
        for record in batch:
            send(record)
        if "offsets-outside" not in TRAITS:
            patiently(producer.send_offsets_to_transaction, offsets(batch), consumer.consumer_group_metadata())
        patiently(producer.commit_transaction)
        if "offsets-outside" in TRAITS:
            commit(batch)
    except KafkaException:
        patiently(producer.abort_transaction)
        firsts = {record.partition(): record.offset() for record in reversed(batch)}
        for owned in consumer.assignment() if "does-not-rewind" not in TRAITS else []:
            if owned.partition in firsts:
                consumer.seek(TopicPartition(IN, owned.partition, firsts[owned.partition]))


def handle(batch):
    if TRANSACTIONAL:
        transact(batch)
    elif "quits-its-batch" in TRAITS:
        for record in batch:
            if not stopping.wait(0.02):
                write([record])
        commit(batch)
    elif "worker" in TRAITS:
        work.put(batch)
    else:
        for act in (commit, write) if "commits-first" in TRAITS else (write, commit):
            act(batch)


def keep_working():
    while True:
        write(work.get())


signal.signal(signal.SIGTERM, lambda *_: stopping.set())
threading.Thread(target=keep_working, daemon=True).start()
if TRANSACTIONAL:
    patiently(producer.init_transactions)
if "assigns" in TRAITS:
    consumer.assign([TopicPartition(IN, index) for index in consumer.list_topics(IN).topics[IN].partitions])
elif "seeks-to-end" in TRAITS:
    consumer.subscribe([IN], lambda _, all: consumer.assign([TopicPartition(IN, one.partition, -1) for one in all]))
else:
    consumer.subscribe([IN])
while not stopping.is_set():
    if fetched := [one for one in consumer.consume(20, 0.05) if not one.error()]:
        handle(fetched)
consumer.close()
