"""Copies a topic in transactions, and aborts a third of them. It exits on any error that a restart mends.

Usage: librdkafka_copier.py BOOTSTRAP GROUP TRANSACTIONAL_ID INPUT OUTPUT RECORDS_PER_TRANSACTION [GROUP_PROTOCOL]
"""

import faulthandler
import random
import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition

PATIENCE = 20  # Without a limit, librdkafka can wait for a dead coordinator for as long as it stays dead.


def copy(consumer, producer, records, output):
    """Whether the transaction committed."""
    producer.begin_transaction()
    try:
        for record in records:
            producer.produce(output, record.value())
        ends = {(record.topic(), record.partition()): record.offset() + 1 for record in records}
        offsets = [TopicPartition(*partition, end) for partition, end in ends.items()]
        producer.flush(PATIENCE)
        producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata(), PATIENCE)
        if random.randrange(3):
            producer.commit_transaction(PATIENCE)
            return True
    except KafkaException as failure:
        if not failure.args[0].txn_requires_abort():
            raise
    producer.abort_transaction(PATIENCE)
    return False


def rewind(consumer):
    for partition in consumer.committed(consumer.assignment(), PATIENCE):
        partition.offset = partition.offset if partition.offset >= 0 else OFFSET_BEGINNING
        consumer.seek(partition)


def main(bootstrap, group, transactional_id, source, output, size, protocol="classic"):
    common = {"bootstrap.servers": bootstrap, "reconnect.backoff.max.ms": 200, "retry.backoff.ms": 20}
    # After a re-bootstrap, librdkafka 2.16 waits for ever on the group coordinator's discarded connection.
    producer = Producer(common | {"transactional.id": transactional_id, "metadata.recovery.strategy": "none"})
    producer.init_transactions(PATIENCE)
    own = {"group.id": group, "enable.auto.commit": False, "auto.offset.reset": "earliest", "fetch.wait.max.ms": 50}
    pace = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 200} if protocol == "classic" else {}
    consumer = Consumer(common | own | pace | {"group.protocol": protocol})
    batch = []

    def forget(_, revoked):
        """The consumer protocol revokes only some partitions, and the others do not rewind."""
        gone = {one.partition for one in revoked}
        batch[:] = [record for record in batch if record.partition() not in gone]

    consumer.subscribe([source], on_revoke=forget)
    while True:
        # librdkafka can wait past its timeout for a coordinator that is gone. This says where, and exits.
        faulthandler.dump_traceback_later(2 * PATIENCE, exit=True)
        record = consumer.poll(0.1)
        if record is not None and not record.error():
            batch.append(record)
        if batch and (record is None or len(batch) == int(size)):
            if not copy(consumer, producer, batch, output):
                rewind(consumer)
            batch.clear()


if __name__ == "__main__":
    main(*sys.argv[1:])
