"""Books each delivery into SQLite, exactly once. Usage: stock.py BOOTSTRAP DATABASE [--careless]"""

import json
import signal
import sqlite3
import sys

from confluent_kafka import Consumer, KafkaException

BOOK = "INSERT INTO booked VALUES (:id, :count)"
# A record comes again after a crash or a rebalance, so booking it again must change nothing.
BOOK_ONCE = "INSERT INTO booked SELECT :id, :count WHERE NOT EXISTS (SELECT 1 FROM booked WHERE id = :id)"


def main(bootstrap: str, path: str, careless: bool) -> None:
    stopping = []
    signal.signal(signal.SIGTERM, lambda *_: stopping.append(True))
    database = sqlite3.connect(path, timeout=60)
    database.execute("CREATE TABLE IF NOT EXISTS booked (id, count)")
    with Consumer({"bootstrap.servers": bootstrap, "group.id": "stock", "enable.auto.commit": False}) as consumer:
        consumer.subscribe(["deliveries"])
        while not stopping:
            deliveries = [json.loads(one.value()) for one in consumer.consume(100, timeout=0.05) if not one.error()]
            if not deliveries:
                continue
            with database:
                database.executemany(BOOK if careless else BOOK_ONCE, deliveries)
            try:
                consumer.commit(asynchronous=False)
            except KafkaException as error:
                print("the next commit will cover this one:", error, file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], "--careless" in sys.argv)
