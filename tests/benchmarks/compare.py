"""Runs workloads on dogear and on its peer, one after the other, and prints both figures."""

import argparse
from collections.abc import Callable

from benchmarks.setting import Figures, Setting, Side
from benchmarks.workloads import clients, deploy, fleet, members, offsets, rebalance, relay, scale

Workload = Callable[[Setting], Figures]

USUAL: list[Workload] = [fleet.fleet, offsets.commits, offsets.reads, offsets.restart, relay.relay]
FLEETS: list[Workload] = [fleet.fleet_secure, fleet.fleet_users, fleet.fleet_unmirrored, fleet.fleet_kip848]
OTHERS: list[Workload] = [offsets.replicated, rebalance.rebalance, members.members, clients.clients, deploy.deploy]
WITHOUT_PEER: list[Workload] = [scale.size, scale.connections, scale.disturbed]


def row(label: str, theirs: float | None, ours: float | None) -> str:
    better = None if theirs is None or not ours else ours / theirs if label.endswith("/s") else theirs / ours
    return f"{label:40}" + "".join(f"{'':14}" if one is None else f"{one:14,.2f}" for one in (theirs, ours, better))


def main() -> None:
    known = {one.__name__: one for one in USUAL + FLEETS + OTHERS + WITHOUT_PEER}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=[one.__name__ for one in USUAL], help=", ".join(known))
    parser.add_argument("--only", choices=[side.value for side in Side], help="measure one side")
    parser.add_argument("--kafka-syncs", action="store_true", help="make the peer sync each write, as dogear does")
    options = parser.parse_args()
    if unknown := set(options.workloads) - known.keys():
        parser.error(f"there is no workload {min(unknown)}: choose from {', '.join(known)}")
    peer = Setting(Side.PEER, {"log.flush.interval.messages": 1} if options.kafka_syncs else {})

    print(f"{'':40}{'peer':>14}{'dogear':>14}{'times better':>14}")
    for workload in map(known.__getitem__, options.workloads):
        theirs = {} if options.only == Side.DOGEAR.value or workload in WITHOUT_PEER else workload(peer)
        ours = {} if options.only == Side.PEER.value else workload(Setting(Side.DOGEAR))
        for label in theirs | ours:
            print(row(label, theirs.get(label), ours.get(label)), flush=True)


if __name__ == "__main__":
    main()
