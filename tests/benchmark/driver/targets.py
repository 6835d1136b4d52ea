"""What Daybook is meant to reach."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

from .quotas import QUOTA_MIB
from .results import FLOODERS, Results

BOUNDS: dict[str, Callable[[float, float], bool]] = {
    "at least": operator.ge,
    "at most": operator.le,
    "under": operator.lt,
    "within 10% of": lambda measured, limit: abs(measured - limit) <= limit / 10,
}
# The default bounds of the two caches, and of the three queues, that docs/settings.md lists.
CACHES_MIB = 64 + 16
QUEUES_MIB = 128 + 12 + 64


@dataclass(frozen=True)
class Base:
    """What a figure is divided by. It differs from that figure in whatever is given here."""

    system: str = "daybook"
    workload: str | None = None
    figure: str | None = None


@dataclass(frozen=True)
class Target:
    workload: str
    what: str
    figure: str
    base: Base | None
    bound: str
    limit: float

    def measured(self, results: Results) -> float | None:
        ours = results.figure(self.workload, "daybook", self.figure)
        if ours is None or self.base is None:
            return ours
        theirs = results.figure(self.base.workload or self.workload, self.base.system, self.base.figure or self.figure)
        return ours / theirs if theirs else None

    def is_met(self, measured: float) -> bool:
        return BOUNDS[self.bound](measured, self.limit)


KAFKA, SYNCING_KAFKA, FLOOR = Base("kafka"), Base("kafka-sync"), Base("floor")
BEFORE = Base(figure="p99_before")


def cold_read(workload: str) -> list[Target]:
    return [
        Target(workload, "throughput, to Kafka's", "rate", KAFKA, "at least", 1),
        Target(workload, "a live stream's p99, to that before", "p99_during", BEFORE, "at most", 2),
    ]


def at_scale(workload: str) -> list[Target]:
    return [
        Target(workload, "throughput, to that of `one`", "rate", Base(workload="one"), "at least", 0.7),
        Target(workload, "peak memory in MiB", "memory", None, "under", 500),
        Target(workload, "idle CPU in % of a core", "idle", None, "under", 2),
    ]


def tenfold(workload: str) -> list[Target]:
    bounds = CACHES_MIB + QUEUES_MIB
    return [
        Target(workload, "time at 10x, to that at 1x", "seconds_10x", Base(figure="seconds_1x"), "at most", 10),
        Target(workload, "peak MiB at 10x, within caches and queues", "memory_10x", None, "at most", bounds),
    ]


def held_to_quota(kind: str, flooder: str) -> list[Target]:
    alone = Base(figure="p99_alone")
    return [
        Target("quota", f"MiB/s for a flooding {flooder}", f"flood_{kind}", None, "within 10% of", QUOTA_MIB),
        Target("quota", "its neighbour's p99, to that alone", f"p99_{kind}", alone, "at most", 2),
    ]


TARGETS = [
    Target("one", "throughput, to Kafka's", "rate", KAFKA, "at least", 1.1),
    Target("one", "throughput, to the floor's", "rate", FLOOR, "at least", 0.9),
    Target("one", "server CPU a record, to Kafka's", "cpu", KAFKA, "at most", 0.5),
    Target("one", "peak memory, to Kafka's", "memory", KAFKA, "at most", 0.25),
    Target("small", "throughput, to Kafka's", "rate", KAFKA, "at least", 3),
    Target("small", "throughput, to syncing Kafka's", "rate", SYNCING_KAFKA, "at least", 30),
    Target("small", "server CPU a record, to the floor's", "cpu", FLOOR, "at most", 3),
    Target("steady", "p99, to Kafka's", "p99", KAFKA, "at most", 0.7),
    Target("steady", "p99, to the floor's", "p99", FLOOR, "at most", 1.3),
    Target("three", "throughput, to Kafka's", "rate", KAFKA, "at least", 1.5),
    Target("three", "throughput, to the floor's", "rate", FLOOR, "at least", 0.9),
    Target("three", "server CPU a record, to Kafka's", "cpu", KAFKA, "at most", 0.35),
    Target("three", "peak memory, to Kafka's", "memory", KAFKA, "at most", 0.15),
    Target("quiet", "p50, to the floor's", "p50", FLOOR, "at most", 1.3),
    Target("large", "throughput, to the disk's synced limit", "throughput", Base(figure="disk_limit"), "at least", 0.8),
    *cold_read("backlog"),
    *cold_read("sorted"),
    Target("retention", "p99, to that before", "p99_during", BEFORE, "at most", 1.2),
    *at_scale("partitions"),
    *at_scale("connections"),
    *tenfold("growth-data"),
    *tenfold("growth-partitions"),
    *tenfold("growth-groups"),
    Target("tls", "throughput, to Kafka's", "rate", KAFKA, "at least", 1),
    *(target for kind, flooder in FLOODERS.items() for target in held_to_quota(kind, flooder)),
]
