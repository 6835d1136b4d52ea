"""The running processes of one system, and their data."""

import functools
import os
import shutil
import socket
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from . import machine
from .options import Failure, Options

START_SECONDS = 120
# What an empty server may keep, in spare and half-filled files.
EMPTY_BYTES = 768 * machine.MIB


class Cluster(ABC):
    # A JVM is slow until it has run for a while, so it is warmed up once and kept. The others start anew each time.
    needs_warming = False

    def __init__(self, name: str, options: Options, copies: int, tls: bool) -> None:
        self.name, self.options, self.copies, self.tls = name, options, copies, tls
        self.brokers = ""
        self.folder = Path()
        self._logs: dict[subprocess.Popen[bytes], Path] = {}
        self.running = False

    @abstractmethod
    def launch(self, settings: tuple[str, ...]) -> str:
        """Starts the processes, and gives the brokers' addresses once they are ready."""

    def unsorted_files(self) -> int:
        """Those that it has yet to put in the order of their partitions."""
        return 0

    @property
    def pids(self) -> list[int]:
        return [process.pid for process in self._logs]

    @property
    def keystore(self) -> Path:
        """With TLS, the brokers' key and certificate."""
        return self.folder / "keystore.pem"

    def start(self, settings: tuple[str, ...] = ()) -> None:
        self.stop()
        self.folder = Path(tempfile.mkdtemp(prefix=f"benchmark-{self.name}-", dir=self.options.data))
        self.running = True
        if self.tls:
            self.keystore.write_bytes(key_and_certificate())
            settings += ("ssl.keystore.type=PEM", f"ssl.keystore.location={self.keystore}")
        self.brokers = self.launch(settings)

    def stop(self) -> None:
        for process in self._logs:
            process.kill()
        for process in self._logs:
            process.wait()
        self._logs.clear()
        if self.running:
            shutil.rmtree(self.folder)
            self.running = False

    def settle(self) -> None:
        """Lets the deletion of the last topic end, so that it does not count against the next."""
        self.await_condition("end of deletion", lambda: machine.used_bytes(self.folder) < self.copies * EMPTY_BYTES)
        os.sync()
        machine.wait_until(machine.is_quiet, 3)

    def check_alive(self) -> None:
        for process, log in self._logs.items():
            if process.poll() is not None:
                last_lines = "\n".join(log.read_text(errors="replace").splitlines()[-10:])
                raise Failure(f"{log.stem} ended with {process.returncode}:\n{last_lines}")

    def spawn(self, name: str, *command: str | Path) -> Path:
        """Gives the path of its output."""
        log = self.folder / f"{name}.out"
        # Default settings are what is measured.
        environment = {key: value for key, value in os.environ.items() if not key.startswith(("DAYBOOK_", "ETCD_"))}
        with log.open("wb") as out:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=out, env=environment)
        self._logs[process] = log
        return log

    def await_condition(self, what: str, condition: Callable[[], bool], seconds: float = START_SECONDS) -> None:
        def alive_and_true() -> bool:
            self.check_alive()
            return condition()

        if not machine.wait_until(alive_and_true, seconds, every=0.05):
            raise Failure(f"no {what} within {seconds} s")

    def await_line(self, log: Path, mark: str) -> dict[str, str]:
        """Gives the NAME=VALUE words of the first line with the mark."""

        def lines() -> list[str]:
            return [line for line in log.read_text(errors="replace").split("\n")[:-1] if mark in line]

        self.await_condition(f"start of {log.stem}", lambda: bool(lines()))
        return {name: value for name, _, value in (word.partition("=") for word in lines()[0].split())}


@functools.cache
def key_and_certificate() -> bytes:
    """In PEM, and the same for every system."""
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout -"
    names = "-subj /CN=benchmark -addext subjectAltName=IP:127.0.0.1"
    return subprocess.run(f"openssl req -x509 {key} {names}".split(), check=True, capture_output=True).stdout


def free_addresses(count: int) -> list[str]:
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    addresses = [f"127.0.0.1:{probe.getsockname()[1]}" for probe in probes]
    for probe in probes:
        probe.close()
    return addresses
