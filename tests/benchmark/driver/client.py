"""Runs the Go client, in load/, on one topic."""

import contextlib
import json
import subprocess
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field

from .cluster import Cluster
from .options import LOAD, Failure
from .results import Figures

# The client retries for ever, so a server that hangs would hold up the run.
MAX_SECONDS = 600


@dataclass
class Outcome:
    seconds: float = 0
    records: int = 0
    # The client's own, in those seconds.
    cpu: float = 0
    # The percentiles of latency in each window.
    windows: list[Figures] = field(default_factory=list)


class Running:
    """One process of the client."""

    def __init__(self, cluster: Cluster, command: list[str]) -> None:
        self.cluster, self.verb = cluster, command[1]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)

    def await_ready(self) -> None:
        assert self.process.stdout
        if not self.process.stdout.readline():
            self.finish()

    def open_window(self) -> None:
        assert self.process.stdin
        self.process.stdin.write(b"\n")

    def finish(self) -> Outcome:
        """Ends its input, and waits for its result."""
        deadline = time.monotonic() + MAX_SECONDS
        while time.monotonic() < deadline:
            self.cluster.check_alive()
            with contextlib.suppress(subprocess.TimeoutExpired):
                result, errors = self.process.communicate(timeout=1)
                if self.process.returncode != 0:
                    raise Failure(f"the client's {self.verb} failed: {errors.decode().strip()[:1000]}")
                return Outcome(**{name: value for name, value in json.loads(result).items() if value is not None})
        raise Failure(f"the client's {self.verb} did not end within {MAX_SECONDS} s")


class Topic:
    def __init__(self, cluster: Cluster, partitions: int = 16, size: int = 1024) -> None:
        self.cluster, self.partitions, self.size = cluster, partitions, size
        self.name = f"load-{uuid.uuid4().hex[:12]}"

    @contextlib.contextmanager
    def start(self, verb: str, flags: str = "") -> Iterator[Running]:
        place = [f"-brokers={self.cluster.brokers}", f"-tally={self.cluster.folder / self.name}.json"]
        if self.cluster.tls:
            place.append(f"-trust={self.cluster.keystore}")
        shape = [f"-topic={self.name}", f"-partitions={self.partitions}", f"-size={self.size}"]
        running = Running(self.cluster, [str(LOAD), verb, *place, *shape, *flags.split()])
        with running.process:
            try:
                yield running
            finally:
                running.process.kill()

    def run(self, verb: str, flags: str = "") -> Outcome:
        with self.start(verb, flags) as running:
            return running.finish()

    def create(self, *settings: str) -> Outcome:
        copies = self.cluster.copies
        listed = ",".join([f"min.insync.replicas={min(2, copies)}", *settings])
        return self.run("create", f"-copies={copies} -settings={listed}")

    @contextlib.contextmanager
    def created(self, *settings: str) -> Iterator["Topic"]:
        self.create(*settings)
        # After a failure the whole cluster goes.
        yield self
        self.run("delete")

    def fill(self, size: int) -> Outcome:
        """Writes that many bytes of values, with no consumer."""
        return self.run("stream", f"-consume=false -count={size // self.size}")

    def touch(self) -> Outcome:
        """Writes one record to each partition."""
        return self.run("stream", f"-consume=false -count={self.partitions} -in-turn")
