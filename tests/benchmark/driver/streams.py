"""The workloads in which a consumer reads what is being written."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from . import machine
from .client import Topic
from .cluster import Cluster
from .meter import idle_cpu, metered
from .results import Figures

MANY = 10_000
DISK_LIMIT_SECONDS = 1.5
# Before a workload's first round, at the most.
REHEARSAL_SECONDS = 1
JVM_REHEARSAL_SECONDS = 4
# A JVM's long warm-up is cut into pieces, so that the disk does not fill.
WARM_UP_PIECE_SECONDS = 7.5


@dataclass(frozen=True)
class Stream:
    """`flags` are those of load/stream.go."""

    flags: str = ""
    partitions: int = 16
    size: int = 1024

    def topic(self, cluster: Cluster) -> Topic:
        return Topic(cluster, self.partitions, self.size)

    def run(self, cluster: Cluster, seconds: float) -> None:
        with self.topic(cluster).created() as topic:
            topic.run("stream", f"-for={seconds}s {self.flags}")

    def rehearse(self, cluster: Cluster) -> None:
        longest = JVM_REHEARSAL_SECONDS if cluster.needs_warming else REHEARSAL_SECONDS
        self.run(cluster, min(longest, cluster.options.seconds))

    def measure(self, topic: Topic) -> Figures:
        return metered(topic, lambda: topic.run("stream", f"-for={topic.cluster.options.seconds}s {self.flags}"))

    def round(self, cluster: Cluster) -> Figures:
        with self.topic(cluster).created() as topic:
            cluster.settle()
            if "-rate" in self.flags:
                machine.await_steady_disk(cluster.folder)
            return self.measure(topic)

    def rounds(self, cluster: Cluster) -> Iterator[Figures]:
        self.rehearse(cluster)
        for _ in range(cluster.options.rounds):
            yield self.round(cluster)


FLAT_OUT = Stream()
SMALL = Stream("-producers=50 -linger=0 -window=64", partitions=200, size=100)
STEADY_RATE = 20_000
STEADY = Stream(f"-rate={STEADY_RATE} -linger=1ms")
QUIET = Stream("-rate=500 -linger=0")
# With as many bytes in flight as the others have.
LARGE = Stream("-window=320", size=100_000)


def warm_up(cluster: Cluster) -> None:
    """Large batches and many small requests by turns, so that the JVM compiles the paths of both."""
    seconds = cluster.options.warm_up
    pieces = int(-(-seconds // WARM_UP_PIECE_SECONDS))
    for piece in range(pieces):
        (FLAT_OUT, replace(SMALL, partitions=16))[piece % 2].run(cluster, seconds / pieces)


def large(cluster: Cluster) -> Iterator[Figures]:
    LARGE.rehearse(cluster)
    for _ in range(cluster.options.rounds):
        cluster.settle()
        limit = machine.synced_limit(cluster.folder, DISK_LIMIT_SECONDS) / machine.MIB
        yield LARGE.round(cluster) | {"disk_limit": limit}


def partitions(cluster: Cluster) -> Iterator[Figures]:
    stream = Stream(partitions=MANY)
    for left in reversed(range(cluster.options.rounds)):
        with stream.topic(cluster).created() as topic:
            # What a partition's first record costs is measured under growth.
            topic.touch()
            cluster.settle()
            figures = stream.measure(topic)
            if left == 0:
                figures["idle"] = idle_cpu(cluster)
        yield figures


def connections(cluster: Cluster) -> Iterator[Figures]:
    with Topic(cluster).start("hold", f"-count={MANY}") as held:
        held.await_ready()
        yield from FLAT_OUT.rounds(cluster)
        cluster.settle()
        yield {"idle": idle_cpu(cluster)}
        held.finish()
