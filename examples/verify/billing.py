"""Writes an invoice for each order, at least once. Usage: billing.py BOOTSTRAP [--careless]"""

import json
import signal
import sys

from confluent_kafka import Consumer, KafkaException, Message, Producer


def write_invoices(producer: Producer, orders: list[Message]) -> list[Message]:
    """Gives the orders whose invoices were not written."""
    failed = []
    for order in orders:
        invoice = json.dumps({"order": json.loads(order.value())["id"], "due_days": 30})
        producer.produce("invoices", invoice, order.key(), on_delivery=lambda e, _, o=order: e and failed.append(o))
    producer.flush()
    return failed


def main(bootstrap: str, careless: bool) -> None:
    stopping = []
    signal.signal(signal.SIGTERM, lambda *_: stopping.append(True))
    producer = Producer({"bootstrap.servers": bootstrap})
    with Consumer({"bootstrap.servers": bootstrap, "group.id": "billing", "enable.auto.commit": False}) as consumer:
        consumer.subscribe(["orders"])
        while not stopping:
            orders = [one for one in consumer.consume(100, timeout=0.05) if not one.error()]
            if not orders:
                continue
            failed = write_invoices(producer, orders)
            while failed and not careless:  # flush() returns after a failure too.
                failed = write_invoices(producer, failed)
            try:
                consumer.commit(asynchronous=False)
            except KafkaException as error:
                print("the next commit will cover this one:", error, file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1], "--careless" in sys.argv)
