"""How closely a flood is held to its quota, and what it does to a neighbour."""

import time
from collections.abc import Iterator

from . import machine
from .client import Running, Topic
from .cluster import Cluster
from .machine import MIB
from .results import FLOODERS, Figures
from .streams import Stream

QUOTA_MIB = 10
NEIGHBOUR = Stream("-rate=2000 -linger=1ms")
# A quota allows a burst of one second's worth, so each window opens a second after its flood began or the last ended.
LEAD_SECONDS = 1


def rounds(cluster: Cluster) -> Iterator[Figures]:
    seconds = cluster.options.seconds * 2 / 3
    NEIGHBOUR.rehearse(cluster)
    # With one partition, each of a flooder's requests or responses holds about 1 MB.
    with NEIGHBOUR.topic(cluster).created() as live, Topic(cluster, partitions=1).created() as flooded:
        flooded.run("limit", f"-quota={QUOTA_MIB * MIB}")
        cluster.settle()
        # So that it is the quota that holds the consumer back, and not the end of the topic.
        flooded.fill(round(2 * QUOTA_MIB * MIB * (LEAD_SECONDS + seconds)))
        with live.start("stream", f"-steered -for=24h {NEIGHBOUR.flags}") as neighbour:
            neighbour.await_ready()
            machine.await_steady_disk(cluster.folder)
            held = [one_round(neighbour, flooded, seconds) for _ in range(cluster.options.rounds)]
            # Every other window is a lead.
            windows = iter(neighbour.finish().windows[::2])
    for figures in held:
        yield figures | {f"p99_{company}": next(windows)["p99"] for company in ("alone", *FLOODERS)}


def one_round(neighbour: Running, flooded: Topic, seconds: float) -> Figures:
    """The neighbour alone, then beside each flooder. Gives what each of those moved."""

    def window(*others: Running) -> None:
        time.sleep(LEAD_SECONDS)
        for client in (neighbour, *others):
            client.open_window()
        time.sleep(seconds)
        neighbour.open_window()

    window()
    figures = Figures()
    for kind in FLOODERS:
        with flooded.start("flood", f"-by={kind}") as flooder:
            flooder.await_ready()
            window(flooder)
            moved = flooder.finish()
        figures[f"flood_{kind}"] = moved.records * flooded.size / moved.seconds / MIB
    return figures
