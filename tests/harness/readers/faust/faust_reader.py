"""A Faust worker. harness/programs.py describes its argument and its output."""

import json
import os
import sys
from typing import Any

import faust  # type: ignore[import-not-found]

# Faust draws a spinner on standard output, and turns what is printed into log lines.
reports = os.dup(1)
os.dup2(2, 1)

options = json.loads(sys.argv[1])
app = faust.App(
    options["group"],
    broker="kafka://" + options["bootstrap"],
    broker_client_id=options["name"],
    broker_commit_interval=0.2,
    broker_heartbeat_interval=options["heartbeatMs"] / 1000,
    value_serializer="raw",
    topic_disable_leader=True,
    web_enabled=False,
)


def say(*words: object) -> None:
    os.write(reports, (" ".join(map(str, words)) + "\n").encode())


async def read(stream: Any) -> None:
    async for event in stream.events():
        say("record", event.message.partition, event.message.offset, event.value.decode())


def report(change: str) -> Any:
    async def callback(_: Any, changed: Any, **__: Any) -> None:
        say(change, *(one.partition for one in changed))

    return callback


app.agent(app.topic(options["topic"]))(read)
app.on_partitions_assigned.connect(report("assigned"))
app.on_partitions_revoked.connect(report("revoked"))
sys.argv = ["faust", "--quiet", "worker", "--without-web"]
app.main()
