"""The workloads in which old data is read or deleted, and what that does to a live stream."""

import itertools
import os
import time
from collections.abc import Callable, Iterator

from . import machine
from .client import Outcome, Topic
from .cluster import Cluster
from .machine import MIB
from .meter import await_sorted, metered, observed, peak_memory
from .options import Failure
from .results import Figures
from .streams import STEADY, STEADY_RATE

BACKLOG_BYTES = 2048 * MIB
BACKLOG_PARTITIONS = 200
# One partition is read in a moment, so a round takes several in turn.
TIMED_PARTITIONS = 8
DISTURBING_PARTITIONS = 30
# Each partition gets two full segments, and a third that the live stream does not fill.
SEGMENT_BYTES = 64 * MIB
RETAINED_BYTES = 128 * MIB
RETENTION_SECONDS = 90


def disturbed(live: Topic, disturbance: Callable[[], object]) -> Figures:
    """The latency of a steady stream before and during something else."""
    with live.start("stream", f"-steered {STEADY.flags}") as stream:
        stream.await_ready()
        machine.await_steady_disk(live.cluster.folder)
        stream.open_window()
        time.sleep(live.cluster.options.seconds / 2)
        stream.open_window()
        began = time.monotonic()
        disturbance()
        seconds = time.monotonic() - began
        before, during = stream.finish().windows
    return {
        **{f"{name}_before": value for name, value in before.items()},
        **{f"{name}_during": value for name, value in during.items()},
        "disturbed_seconds": seconds,
    }


def disturbed_by_read(live: Topic, old: Topic, flags: str = "") -> Figures:
    machine.evict(old.cluster.folder)
    with old.start("read", f"-steered {flags}") as reader:
        reader.await_ready()
        return disturbed(live, reader.finish)


def backlog(cluster: Cluster) -> Iterator[Figures]:
    with Topic(cluster, BACKLOG_PARTITIONS).created() as old, Topic(cluster).created() as live:
        cluster.settle()
        old.fill(BACKLOG_BYTES)
        if cluster.needs_warming:
            old.run("read")
        unsorted = cluster.unsorted_files()
        for _ in range(cluster.options.rounds):
            machine.evict(cluster.folder)
            figures = metered(old, lambda: old.run("read"))
            yield figures | disturbed_by_read(live, old)
            if cluster.unsorted_files() < unsorted:
                raise Failure("the server was idle for long enough to sort its files")


def sorted_backlog(cluster: Cluster) -> Iterator[Figures]:
    # With a stride that is prime to their number, no partition comes twice or soon after its neighbour.
    unread = (str(n * 37 % BACKLOG_PARTITIONS) for n in itertools.count())

    def only(count: int) -> str:
        return f"-only={','.join(itertools.islice(unread, count))}"

    def sort() -> Outcome:
        began = time.monotonic()
        await_sorted(cluster)
        return Outcome(time.monotonic() - began, BACKLOG_BYTES // old.size)

    def read_each_cold() -> Outcome:
        total = Outcome()
        for _ in range(TIMED_PARTITIONS):
            machine.evict(cluster.folder)
            one = old.run("read", only(1))
            total = Outcome(total.seconds + one.seconds, total.records + one.records, total.cpu + one.cpu)
        return total

    with Topic(cluster, BACKLOG_PARTITIONS).created() as old, Topic(cluster).created() as live:
        cluster.settle()
        old.fill(BACKLOG_BYTES)
        if cluster.unsorted_files():
            sorting = metered(old, sort)
            yield {f"sorting_{name}": sorting[name] for name in ("cpu", "written")}
        old.run("read", only(DISTURBING_PARTITIONS))
        for _ in range(cluster.options.rounds):
            machine.evict(cluster.folder)
            figures = metered(old, read_each_cold)
            # Most of that time went on evicting, and on starting clients.
            del figures["busy"], figures["cpu"]
            yield figures | disturbed_by_read(live, old, only(DISTURBING_PARTITIONS))


def retention(cluster: Cluster) -> Iterator[Figures]:
    for _ in range(cluster.options.rounds):
        with Topic(cluster).created(f"segment.bytes={SEGMENT_BYTES}") as topic:
            cluster.settle()
            topic.fill(BACKLOG_BYTES + RETAINED_BYTES)
            os.sync()
            machine.wait_until(machine.is_quiet, 2)
            figures = deleting(topic)
        yield figures


def deleting(topic: Topic) -> Figures:
    folder, figures = topic.cluster.folder, Figures()

    def expire() -> None:
        began, free = time.monotonic(), machine.free_bytes(folder)

        def freed() -> float:
            """Going by the filesystem, since a file that is unlinked but open has not left the disk."""
            return machine.free_bytes(folder) - free + (time.monotonic() - began) * STEADY_RATE * topic.size

        with observed(topic.cluster):
            topic.run("configure", "-settings=retention.bytes=1")
            # A file that also holds newer records may stay.
            if not machine.wait_until(lambda: freed() > 0.75 * BACKLOG_BYTES, RETENTION_SECONDS, every=0.1):
                raise Failure(f"only {freed() / MIB:.0f} MiB left the disk within {RETENTION_SECONDS} s")
            # For the rest of the files, and for the device to discard their blocks.
            time.sleep(1)
        figures["freed"] = freed() / MIB

    return disturbed(topic, expire) | figures | {"memory": peak_memory(topic.cluster)}
