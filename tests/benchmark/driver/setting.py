"""Describes the machine and the programs of a run."""

import datetime
import os
import platform
import re
import subprocess
from pathlib import Path

from .machine import CORES
from .options import KAFKA_JARS, ROOT, Options
from .systems import java_version, newest_java


def describe(options: Options) -> dict[str, str]:
    processor = found(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    virtual = ", virtual" if " hypervisor" in Path("/proc/cpuinfo").read_text() else ""
    kafka = found(r"kafka-clients-([\d.]+)\.jar", " ".join(os.listdir(KAFKA_JARS)))
    client = found(r"franz-go v(\S+)", (ROOT / "tests/benchmark/load/go.mod").read_text())
    rounds = f"{options.rounds} of {options.seconds:g} s, after {options.warm_up:g} s of warm-up for Kafka"
    return {
        "date": datetime.date.today().isoformat(),
        "machine": f"{CORES} cores of {processor}, {memory:.0f} GiB{virtual}, Linux {platform.release()}",
        "disk": " on ".join(output("findmnt", "-no", "FSTYPE,SOURCE", "--target", options.data).split()),
        "Daybook": output(options.daybook, "--version").removeprefix("daybook "),
        "etcd": found(r"Version: (\S+)", output("etcd", "--version")),
        "Kafka": f"{kafka}, on Java {java_version(newest_java())}",
        "client": f"franz-go {client}",
        "rounds": rounds,
    }


def found(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    return match[1] if match else "unknown"


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=False, capture_output=True, text=True).stdout.strip()
