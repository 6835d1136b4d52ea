"""All that a run has measured, as it is saved in results.json."""

import json
import math
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

# The names are those of LABELS.
Figures = dict[str, float]

# The kinds in load/flood.go.
FLOODERS = {"producer": "producer", "consumer": "consumer", "deaf": "deaf producer"}

LABELS = {
    "rate": "records/s",
    "throughput": "MiB/s",
    "disk_limit": "disk's limit MiB/s",
    "p50": "p50 ms",
    "p99": "p99 ms",
    "p999": "p99.9 ms",
    "cpu": "server µs",
    "process_cpu": "processes µs",
    "client_cpu": "client µs",
    "busy": "busy %",
    "memory": "peak MiB",
    "written": "written/byte",
    "read": "read/byte",
    "read_mib": "MiB read",
    "sorting_cpu": "sorting µs",
    "sorting_written": "sorting written/byte",
    "idle": "idle CPU %",
    "freed": "MiB freed",
    "disturbed_seconds": "window s",
    **{f"flood_{kind}": f"{flooder} MiB/s" for kind, flooder in FLOODERS.items()},
    "p99_alone": "p99 alone ms",
    **{f"p99_{kind}": f"p99 beside {flooder} ms" for kind, flooder in FLOODERS.items()},
    **{
        f"{name}_{when}": f"{label} {when} ms"
        for name, label in (("p50", "p50"), ("p99", "p99"), ("p999", "p99.9"))
        for when in ("before", "during")
    },
    **{
        f"{name}_{scale}": f"{label} at {scale}"
        for name, label in (
            ("seconds", "s"),
            ("memory", "peak MiB"),
            *((f"{step}_seconds", f"{step} s") for step in ("create", "write", "read", "groups")),
        )
        for scale in ("1x", "10x")
    },
}


@dataclass
class Cell:
    """One workload on one system."""

    workload: str
    system: str
    rounds: list[Figures] = field(default_factory=list)
    failure: str | None = None

    def values(self, name: str) -> list[float]:
        return [] if self.failure else [figures[name] for figures in self.rounds if name in figures]

    def figure(self, name: str) -> float | None:
        """The median of the rounds, but for a peak, which is the highest."""
        values = self.values(name)
        if not values:
            return None
        return max(values) if name.startswith("memory") else statistics.median(values)


@dataclass
class Results:
    setting: dict[str, str]
    cells: list[Cell] = field(default_factory=list)

    def cell(self, workload: str, system: str) -> Cell | None:
        return next((cell for cell in self.cells if (cell.workload, cell.system) == (workload, system)), None)

    def figure(self, workload: str, system: str, name: str) -> float | None:
        cell = self.cell(workload, system)
        return cell.figure(name) if cell else None

    def save(self, path: Path) -> None:
        saved = asdict(self)
        for cell in saved["cells"]:
            cell["rounds"] = [{name: float(f"{value:.5g}") for name, value in each.items()} for each in cell["rounds"]]
        path.write_text(json.dumps(saved, indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        saved = json.loads(path.read_text())
        return Results(saved["setting"], [Cell(**cell) for cell in saved["cells"]])


def shown(value: float | None) -> str:
    """To about three digits."""
    if value is None:
        return ""
    if abs(value) >= 1000:
        return f"{round(value, 2 - int(math.log10(abs(value)))):,.0f}"
    return f"{value:.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"
