"""`dogear serve` with the given flags, in front of a throw-away Kafka unless its configuration names an upstream."""

import argparse
import os
import signal
import sys
import tomllib

from harness import dogear, system
from harness.kafka import Kafka

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def settings_given(flags: list[str]) -> set[str]:
    """Which of `upstream` and `data_dir` the flags or their file set. Mistakes are left for dogear to report."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config", nargs="?")
    parser.add_argument("--data-dir", nargs="?")
    options, _ = parser.parse_known_args(flags)
    given = {"data_dir"} if options.data_dir else set()
    try:
        with open(options.config or os.devnull, "rb") as file:
            return given | tomllib.load(file).keys()
    except (OSError, ValueError):
        return given


def main(flags: list[str]) -> int:
    given = settings_given(flags)
    if "upstream" in given or "--help" in flags:
        os.execv(dogear.binary(), ["dogear", "serve", *flags])
    for number in STOP_SIGNALS:
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    print("Starting a throw-away Kafka. Ctrl-C stops it and deletes its records.", file=sys.stderr)
    with Kafka() as kafka:
        print(f"Kafka {kafka.release} is on {kafka.bootstrap}. Point clients at dogear instead.", file=sys.stderr)
        own = ["--upstream", kafka.bootstrap]
        if "data_dir" in given:
            print("Your data folder will belong to this Kafka, so no later run can use it.", file=sys.stderr)
        else:
            own += ["--data-dir", str(kafka.home / "dogear-data")]  # Offsets go when the records do.
        process = system.spawn(dogear.binary(), "serve", *own, *flags)
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: process.terminate())
        status = process.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
