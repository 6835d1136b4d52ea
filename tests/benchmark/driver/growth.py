"""The same work at two sizes, each on a new server."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from . import machine
from .client import Outcome, Topic
from .cluster import Cluster
from .meter import observed, peak_memory
from .results import Figures

Steps = dict[str, Outcome]


def data(cluster: Cluster, scale: int) -> Steps:
    topic = Topic(cluster)
    topic.create()
    written = topic.fill(scale * 512 * machine.MIB)
    machine.evict(cluster.folder)
    return {"write": written, "read": topic.run("read")}


def partitions(cluster: Cluster, scale: int) -> Steps:
    topic = Topic(cluster, partitions=scale * 1000)
    return {"create": topic.create(), "write": topic.touch(), "read": topic.run("read")}


def groups(cluster: Cluster, scale: int) -> Steps:
    topic = Topic(cluster)
    topic.create()
    return {"groups": topic.run("groups", f"-count={scale * 1000}")}


@dataclass(frozen=True)
class Growth:
    work: Callable[[Cluster, int], Steps]

    def at(self, cluster: Cluster, scale: int) -> Figures:
        cluster.start()
        os.sync()
        with observed(cluster):
            steps = {name: outcome.seconds for name, outcome in self.work(cluster, scale).items()}
        figures = {"seconds": sum(steps.values()), "memory": peak_memory(cluster)}
        figures |= {f"{name}_seconds": seconds for name, seconds in steps.items()}
        return {f"{name}_{scale}x": value for name, value in figures.items()}

    def rounds(self, cluster: Cluster) -> Iterator[Figures]:
        for _ in range(cluster.options.rounds):
            yield self.at(cluster, 1) | self.at(cluster, 10)
