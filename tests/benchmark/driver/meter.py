"""What a piece of work costs the servers, the client and the disk."""

import contextlib
import os
import resource
import signal
import subprocess
import time
from collections.abc import Callable, Iterator

from . import machine
from .client import Outcome, Topic
from .cluster import Cluster
from .machine import MIB, Counters
from .results import Figures

IDLE_SECONDS = 5


def metered(topic: Topic, work: Callable[[], Outcome]) -> Figures:
    """The servers are charged all that the machine does beside the client and this driver, so write-back counts."""
    pids = topic.cluster.pids
    with observed(topic.cluster):
        before, own = Counters.now(), -machine.cpu_seconds(pids)
        client, driver = -used_by(resource.RUSAGE_CHILDREN), -used_by(resource.RUSAGE_SELF)
        outcome = work()
        client, driver = client + used_by(resource.RUSAGE_CHILDREN), driver + used_by(resource.RUSAGE_SELF)
        os.sync()
        synced, own = Counters.now(), own + machine.cpu_seconds(pids)

    # The machine's counter is sampled at each tick, and misses much of a light load. Those of processes miss none.
    server = max(own, synced.busy - before.busy - client - driver)
    payload, micros_a_record = outcome.records * topic.size, 1e6 / outcome.records
    return {
        "rate": outcome.records / outcome.seconds,
        "throughput": payload / outcome.seconds / MIB,
        **(outcome.windows[0] if outcome.windows else {}),
        "cpu": server * micros_a_record,
        "process_cpu": own * micros_a_record,
        "client_cpu": outcome.cpu * micros_a_record,
        "busy": 100 * (own + outcome.cpu) / outcome.seconds / machine.CORES,
        "memory": peak_memory(topic.cluster),
        "written": (synced.written - before.written) / payload,
        "read": (synced.read - before.read) / payload,
        "read_mib": (synced.read - before.read) / MIB,
    }


def peak_memory(cluster: Cluster) -> float:
    return machine.peak_memory(cluster.pids) / MIB


def idle_cpu(cluster: Cluster) -> float:
    """In percent of a core, and of the servers' own processes, since the rest of a machine is never quite idle."""
    await_sorted(cluster)
    os.sync()
    machine.wait_until(machine.is_quiet, 5)
    with observed(cluster):
        before = machine.cpu_seconds(cluster.pids)
        time.sleep(IDLE_SECONDS)
        return 100 * (machine.cpu_seconds(cluster.pids) - before) / IDLE_SECONDS


def await_sorted(cluster: Cluster) -> None:
    cluster.await_condition("end of sorting", lambda: cluster.unsorted_files() == 0, 300)


def used_by(who: int) -> float:
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


@contextlib.contextmanager
def observed(cluster: Cluster) -> Iterator[None]:
    """Runs the command of --during, such as a profiler, and interrupts it at the end."""
    if cluster.options.during is None:
        yield
        return
    environment = {**os.environ, "PIDS": ",".join(map(str, cluster.pids))}
    with subprocess.Popen(["bash", "-c", cluster.options.during], env=environment, process_group=0) as observer:
        try:
            yield
        finally:
            os.killpg(observer.pid, signal.SIGINT)
