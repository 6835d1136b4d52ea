"""Every workload, and the systems that run it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from . import backlogs, growth, quotas, streams
from .cluster import Cluster
from .growth import Growth
from .results import Figures
from .systems import PROMPT_RETENTION, SYSTEMS

ALL = tuple(SYSTEMS)
RIVALS = ("daybook", "kafka")
ALONE = ("daybook",)


@dataclass(frozen=True)
class Workload:
    title: str
    rounds: Callable[[Cluster], Iterator[Figures]]
    systems: tuple[str, ...]
    copies: int = 1
    tls: bool = False
    settings: tuple[str, ...] = ()


WORKLOADS = {
    "one": Workload("one node, flat out", streams.FLAT_OUT.rounds, ALL),
    "small": Workload("100-byte records, 50 producers", streams.SMALL.rounds, ALL),
    "steady": Workload("20,000 records a second", streams.STEADY.rounds, ALL),
    "three": Workload("three copies, flat out", streams.FLAT_OUT.rounds, ALL, copies=3),
    "quiet": Workload("500 records a second, three copies", streams.QUIET.rounds, ALL, copies=3),
    "large": Workload("100 KB records", streams.large, ALL),
    "backlog": Workload("cold read of 200 partitions", backlogs.backlog, RIVALS),
    "sorted": Workload("cold read of one of them", backlogs.sorted_backlog, RIVALS),
    "retention": Workload("writes while retention deletes", backlogs.retention, RIVALS, settings=(PROMPT_RETENTION,)),
    "partitions": Workload("10,000 partitions", streams.partitions, ALONE),
    "connections": Workload("10,000 connections", streams.connections, RIVALS),
    "tls": Workload("`one`, over TLS", streams.FLAT_OUT.rounds, RIVALS, tls=True),
    "quota": Workload(f"floods under {quotas.QUOTA_MIB} MiB/s", quotas.rounds, RIVALS, tls=True),
    "growth-data": Workload("512 MiB, then 5 GiB", Growth(growth.data).rounds, ALONE),
    "growth-partitions": Workload("1,000 partitions, then 10,000", Growth(growth.partitions).rounds, ALONE),
    "growth-groups": Workload("1,000 groups, then 10,000", Growth(growth.groups).rounds, ALONE),
}
