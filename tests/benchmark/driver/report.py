"""The results as Markdown."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from . import plots
from .results import LABELS, Cell, Results, shown
from .systems import SYSTEMS
from .targets import TARGETS
from .workloads import WORKLOADS

COSTS = "cpu client_cpu busy memory"
LIVE = "p50_before p50_during p99_before p99_during p999_before p999_during disturbed_seconds"

LEGEND = """\
Figures are medians of the rounds, and peaks are the highest. `server µs` and `client µs` are CPU time a record, and
`processes µs` is the part of the first that the servers' own processes used. `busy` is the share of all cores
that those processes and the client used. `written/byte` and `read/byte` are bytes at the device for each byte
of values."""


@dataclass(frozen=True)
class Section:
    title: str
    workloads: str
    columns: str


SECTIONS = [
    Section("Flat out", "one small three", f"rate p50 p99 p999 {COSTS} written read"),
    Section("At a fixed rate", "steady quiet", f"rate p50 p99 p999 {COSTS} written"),
    Section("Large records", "large", f"throughput disk_limit p50 p99 p999 {COSTS} written read"),
    Section("Cold reads", "backlog sorted", f"throughput {COSTS} process_cpu read sorting_cpu sorting_written"),
    Section("A live stream meanwhile", "backlog sorted retention", f"{LIVE} freed"),
    Section("Many partitions or connections", "partitions connections", f"rate p99 {COSTS} written read idle"),
    Section(
        "Ten times as much",
        "growth-data growth-partitions growth-groups",
        "seconds_1x seconds_10x memory_1x memory_10x",
    ),
    Section("Over TLS", "tls", f"rate p50 p99 p999 {COSTS} written read"),
    Section(
        "Floods and their neighbour",
        "quota",
        "flood_producer flood_consumer flood_deaf p99_alone p99_producer p99_consumer p99_deaf",
    ),
]


def write(results: Results, folder: Path) -> None:
    drawn = plots.draw(results)
    for name, plot in drawn.items():
        (folder / f"{name}.svg").write_text(plot)
    parts = ["# Benchmark", *(f"![{name}]({name}.svg)" for name in drawn), "## Targets", targets(results), LEGEND]
    for section in SECTIONS:
        cells = [results.cell(workload, system) for workload in section.workloads.split() for system in SYSTEMS]
        if any(cells):
            parts += [f"## {section.title}", figures(filter(None, cells), section.columns.split())]
    for cell in results.cells:
        if cell.failure:
            parts += [f"## Failed: {cell.workload} on {cell.system}", f"```\n{cell.failure}\n```"]
    parts += ["## Setting", table(["", ""], [list(pair) for pair in results.setting.items()], 2)]
    (folder / "report.md").write_text("\n\n".join(parts) + "\n")


def targets(results: Results, only_measured: bool = False) -> str:
    rows = []
    for target in TARGETS:
        row = [f"`{target.workload}`", target.what, f"{target.bound} {target.limit:g}"]
        if (measured := target.measured(results)) is not None:
            rows.append([*row, shown(measured), "met" if target.is_met(measured) else "**missed**"])
        elif not only_measured:
            rows.append([*row, "", "not measured"])
    return table(["workload", "Daybook's", "target", "measured", ""], rows, 3) if rows else ""


def figures(cells: Iterable[Cell], columns: list[str]) -> str:
    rows, last = [], None
    for cell in cells:
        workload = "" if cell.workload == last else f"`{cell.workload}`: {WORKLOADS[cell.workload].title}"
        values = [shown(cell.figure(column)) for column in columns]
        rows.append([workload, cell.system, "failed" if cell.failure else values[0], *values[1:]])
        last = cell.workload
    return table(["workload", "system", *(LABELS[column] for column in columns)], rows, 2)


def table(head: list[str], rows: list[list[str]], text_columns: int) -> str:
    rule = ["---" if column < text_columns else "---:" for column in range(len(head))]
    return "\n".join("|" + "|".join(f" {text} " if text else " " for text in row) + "|" for row in [head, rule, *rows])


def line(cell: Cell) -> str:
    """Every figure of a cell, for the terminal."""
    known = (f"{label} {shown(cell.figure(name))}" for name, label in LABELS.items() if cell.values(name))
    return f"{cell.workload:11} {cell.system:10} " + (f"FAILED: {cell.failure}" if cell.failure else " | ".join(known))
