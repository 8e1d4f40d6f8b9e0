"""A transactional producer with librdkafka's default settings, in a process of its own since it can hang.

Usage: offset_sender.py BOOTSTRAP GROUP TOPIC [PROPERTY=VALUE ...]
For each offset on its input it commits a transaction with that offset, and with a record for each of three partitions.
It prints "sending" and "committed OFFSET", and "all down" when librdkafka bootstraps again.
"""

import sys

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition


def report(error):
    if error.code() == KafkaError._ALL_BROKERS_DOWN:
        print("all down", flush=True)


def main(bootstrap, group, topic, *properties):
    common = {"bootstrap.servers": bootstrap} | dict(one.split("=") for one in properties)
    consumer = Consumer(common | {"group.id": group})
    identity = consumer.consumer_group_metadata()
    consumer.close()
    producer = Producer(common | {"transactional.id": group, "error_cb": report})
    producer.init_transactions()
    for line in sys.stdin:
        producer.begin_transaction()
        for partition in range(3):
            producer.produce(topic, b"record", partition=partition)
        producer.flush()
        print("sending", flush=True)
        producer.send_offsets_to_transaction([TopicPartition(topic, 0, int(line))], identity)
        producer.commit_transaction()
        print("committed", int(line), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
