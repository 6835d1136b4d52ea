"""Measures Daybook beside Apache Kafka and the floor, and writes tables and plots. docs/speed.md has the method."""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

from . import machine, report, setting, streams
from .cluster import Cluster
from .options import ROOT, Failure, Options
from .results import Cell, Results
from .systems import SYSTEMS
from .workloads import WORKLOADS, Workload

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def arguments() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).absolute()

    def positive(text: str) -> float:
        if float(text) <= 0:
            raise ValueError
        return float(text)

    target = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
    workloads = [*WORKLOADS, "growth"]
    parser = argparse.ArgumentParser(prog="tests/benchmark/run", description=__doc__)
    add = parser.add_argument
    add("--systems", nargs="+", choices=SYSTEMS, default=[*SYSTEMS], metavar="NAME", help=", ".join(SYSTEMS))
    add("--workloads", nargs="+", choices=workloads, default=workloads, metavar="NAME", help=", ".join(workloads))
    add("--rounds", type=int, choices=range(1, 100), default=3, metavar="N", help="of each workload (3)")
    add("--seconds", type=positive, default=6, help="of a round that is flat out or at a fixed rate (6)")
    add("--warm-up", type=float, default=45, metavar="SECONDS", help="of each Kafka cluster (45)")
    add("--daybook", type=path, default=target / "release/daybook", metavar="PATH", help="measure this, and build none")
    add("--data", type=path, default=target, metavar="DIR", help="on the disk to measure, with 40 GB free (target)")
    add("--out", type=path, default=target / "benchmark", metavar="DIR", help="for the results (target/benchmark)")
    add("--render", type=path, metavar="FILE", help="measure nothing, and write the report of this results.json")
    add("--during", metavar="COMMAND", help="run it beside each round, with $PIDS set, as in 'perf record -p $PIDS'")
    return parser.parse_args()


def measure(cluster: Cluster, name: str, workload: Workload) -> Cell:
    cell = Cell(name, cluster.name)
    try:
        if not (cluster.needs_warming and cluster.running):
            cluster.start(workload.settings)
            if cluster.needs_warming:
                streams.warm_up(cluster)
        machine.reset_peak_memory(cluster.pids)
        cell.rounds.extend(workload.rounds(cluster))
    except (Failure, OSError, subprocess.SubprocessError) as error:
        cell.failure = str(error)
        cluster.stop()
    return cell


def cells(options: Options) -> Iterator[Cell]:
    chosen = {name: each for name, each in WORKLOADS.items() if {name, name.split("-")[0]} & {*options.workloads}}
    for copies, tls in sorted({(workload.copies, workload.tls) for workload in chosen.values()}):
        for system in options.systems:
            cluster = SYSTEMS[system](system, options, copies, tls)
            try:
                for name, workload in chosen.items():
                    if (workload.copies, workload.tls) == (copies, tls) and system in workload.systems:
                        yield measure(cluster, name, workload)
            finally:
                cluster.stop()


def run(options: Options) -> Path:
    """Gives the file of results."""
    if not os.access(options.daybook, os.X_OK):
        sys.exit(f"{options.daybook} is not a program")
    options.data.mkdir(parents=True, exist_ok=True)
    results, began = Results(setting.describe(options)), time.monotonic()
    saved = options.out / "results.json"
    for cell in cells(options):
        results.cells.append(cell)
        results.save(saved)
        minutes, seconds = divmod(round(time.monotonic() - began), 60)
        print(f"{minutes:2}:{seconds:02} {report.line(cell)}", flush=True)
    if not results.cells:
        sys.exit("none of those systems runs any of those workloads")
    return saved


def stop(received: int, _frame: object) -> None:
    """Exits by an exception, and only once, so that the servers are ended and their data is deleted."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + received)


def main() -> None:
    given = arguments()
    options = Options(**{field.name: getattr(given, field.name) for field in fields(Options)})
    for number in STOP_SIGNALS:
        signal.signal(number, stop)
    options.out.mkdir(parents=True, exist_ok=True)
    results = Results.load(given.render or run(options))
    report.write(results, options.out)
    print(f"\n{report.targets(results, only_measured=True)}\n\nThe report is {options.out / 'report.md'}")
    sys.exit(any(cell.failure for cell in results.cells))


main()
