"""How each system is started, with one copy of each record or with three."""

import contextlib
import http.client
import os
import re
import shutil
import subprocess
from pathlib import Path

from .cluster import Cluster, free_addresses
from .options import FLOOR, KAFKA_JARS

# Both Kafka and Daybook look for expired data only every five minutes, which is too long to wait for.
PROMPT_RETENTION = "log.retention.check.interval.ms=1000"


class Daybook(Cluster):
    def launch(self, settings: tuple[str, ...]) -> str:
        flags = [f"--set={setting}" for setting in settings]
        if self.copies == 1:
            storing = [broker := self._node("standalone", "standalone", f"--data-dir={self.folder}/data", *flags)]
        else:
            metadata = f"--metadata={self._etcd()}"
            names = [f"bookie-{n}" for n in range(self.copies)]
            storing = [self._node(name, "bookie", metadata, f"--data-dir={self.folder / name}") for name in names]
            broker = self._node("broker", "broker", metadata, *flags)
        self._storing = [node["http"] for node in storing]
        return broker["listen"]

    def unsorted_files(self) -> int:
        pages = "\n".join(get(address, "/metrics") for address in self._storing)
        return sum(map(int, re.findall(r"^daybook_bookie_interleaved_files (\d+)", pages, re.MULTILINE)))

    def _node(self, name: str, role: str, *flags: str) -> dict[str, str]:
        listen = "SSL://127.0.0.1:0" if self.tls and role != "bookie" else "127.0.0.1:0"
        log = self.spawn(name, self.options.daybook, role, f"--listen={listen}", "--http=127.0.0.1:0", *flags)
        return self.await_line(log, f"daybook {role} ready:")

    def _etcd(self) -> str:
        def is_healthy() -> bool:
            try:
                return '"true"' in get(clients, "/health")
            except OSError:
                return False

        clients, peers = free_addresses(2)
        flags = [f"--{flag}-client-urls=http://{clients}" for flag in ("listen", "advertise")]
        flags += [f"--{flag}-peer-urls=http://{peers}" for flag in ("listen", "initial-advertise")]
        self.spawn(
            "etcd", "etcd", f"--data-dir={self.folder}/etcd", f"--initial-cluster=default=http://{peers}", *flags
        )
        self.await_condition("start of etcd", is_healthy)
        return f"http://{clients}"


class Floor(Cluster):
    def launch(self, settings: tuple[str, ...]) -> str:
        (self.folder / "data").mkdir()
        bookies = [self._node(f"bookie-{n}", "bookie") for n in range(self.copies)] if self.copies > 1 else []
        return self._node("broker", "broker", *bookies)

    def settle(self) -> None:
        # It never reads a file, and never deletes one.
        for file in (self.folder / "data").iterdir():
            file.unlink()
        super().settle()

    def _node(self, name: str, role: str, *bookies: str) -> str:
        return self.await_line(self.spawn(name, FLOOR, role, self.folder / "data", *bookies), "ready:")["listen"]


class Kafka(Cluster):
    needs_warming = True
    # Those of Kafka's own start script.
    JVM_FLAGS = (
        "-Xms1G -Xmx1G -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35"
        " -XX:+ExplicitGCInvokesConcurrent -XX:MaxInlineLevel=15"
    )
    TUNING: tuple[str, ...] = (
        # The kernel sizes these far better than Kafka's defaults do.
        "socket.send.buffer.bytes=-1",
        "socket.receive.buffer.bytes=-1",
        "replica.socket.receive.buffer.bytes=-1",
        # A round's data must be gone before the next. At 0, Kafka would look for such data every millisecond.
        "log.segment.delete.delay.ms=100",
        "log.initial.task.delay.ms=0",
        PROMPT_RETENTION,
        # The one that Daybook and the client agree on, where Kafka would choose a dearer one.
        "ssl.cipher.suites=TLS_AES_128_GCM_SHA256",
        # A burst of one second's worth, as Daybook allows. The default of ten is longer than a round.
        "quota.window.num=2",
    )

    def launch(self, settings: tuple[str, ...]) -> str:
        addresses = free_addresses(3 * self.copies)
        plain, encrypted, controllers = addresses[0::3], addresses[1::3], addresses[2::3]
        voters = ",".join(f"{node}@{address}" for node, address in enumerate(controllers))
        java = [str(newest_java()), "-cp", f"{KAFKA_JARS}/*"]
        files = [self.folder / f"kafka-{node}.properties" for node in range(self.copies)]
        for node, file in enumerate(files):
            tls_listener = f",SSL://{encrypted[node]}" if self.tls else ""
            place = [
                f"node.id={node}",
                "process.roles=broker,controller",
                "controller.listener.names=CONTROLLER",
                "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL",
                f"controller.quorum.voters={voters}",
                f"listeners=PLAINTEXT://{plain[node]},CONTROLLER://{controllers[node]}{tls_listener}",
                f"log.dirs={self.folder / file.stem}",
            ]
            file.write_text("\n".join([*place, *self.TUNING, *settings]))
            formatting = ["kafka.tools.StorageTool", "format", "-t", "daybook-benchmark-0000", "-c", str(file)]
            subprocess.run([*java, "-XX:TieredStopAtLevel=1", *formatting], check=True, capture_output=True)
        for log in [self.spawn(file.stem, *java, *self.JVM_FLAGS.split(), "kafka.Kafka", file) for file in files]:
            self.await_line(log, "Kafka Server started")
        return ",".join(encrypted if self.tls else plain)


class SyncingKafka(Kafka):
    TUNING = (*Kafka.TUNING, "log.flush.interval.messages=1")


SYSTEMS: dict[str, type[Cluster]] = {"daybook": Daybook, "floor": Floor, "kafka": Kafka, "kafka-sync": SyncingKafka}


def get(address: str, path: str) -> str:
    with contextlib.closing(http.client.HTTPConnection(address, timeout=10)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read().decode()


def java_version(java: Path) -> str:
    release = java.parents[1] / "release"
    found = re.search(r'JAVA_VERSION="(.+)"', release.read_text()) if release.exists() else None
    return found[1] if found else "0"


def newest_java() -> Path:
    programs = [shutil.which("java"), shutil.which(f"{os.environ.get('JAVA_HOME')}/bin/java")]
    found = [Path(program).resolve() for program in programs if program] + [*Path("/usr/lib/jvm").glob("*/bin/java")]
    return max(found, key=lambda java: [int(number) for number in re.findall(r"\d+", java_version(java))])
