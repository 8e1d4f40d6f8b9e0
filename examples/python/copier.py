"""The application under test. It copies one topic to another, two records at a time, up to the record "f"."""

import sys

from confluent_kafka import Consumer, Producer


def copy(bootstrap, name, guarantee, group, source, sink):
    common = {"bootstrap.servers": bootstrap, "client.id": name}
    transactional = guarantee == "exactly-once"
    producer = Producer(common | ({"transactional.id": group} if transactional else {}))
    if transactional:
        producer.init_transactions()

    def write(batch):
        for record in batch:
            producer.produce(sink, record.value())
            producer.flush()

    settings = {"group.id": group, "enable.auto.commit": False, "auto.offset.reset": "earliest"}
    with Consumer(common | settings) as consumer:
        consumer.subscribe([source])
        while True:
            batch = consumer.consume(2)
            if guarantee == "at-most-once":
                consumer.commit(asynchronous=False)
                write(batch)
            elif guarantee == "at-least-once":
                write(batch)
                consumer.commit(asynchronous=False)
            else:
                producer.begin_transaction()
                write(batch)
                positions = consumer.position(consumer.assignment())
                producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
                producer.commit_transaction()
            if batch[-1].value() == b"f":
                return


if __name__ == "__main__":
    copy(*sys.argv[1:])
