"""The results as SVG: grids of bar charts, on a background of their own that follows a light or dark page."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from .results import Results, shown
from .workloads import WORKLOADS

NAMES = {"daybook": "Daybook", "floor": "the floor", "kafka": "Kafka", "kafka-sync": "Kafka, syncing"}
COLOURS = {"daybook": "#0f9d8a", "floor": "#9aa4b0", "kafka": "#e08a2e", "kafka-sync": "#b4533c"}
STYLE = """
text { font: 12px system-ui, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 14px; font-weight: 600 } .faint { fill: #59636e } .card { fill: #ffffff; stroke: #d1d9e0 }
.range { stroke: #1f2328; opacity: 0.55 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .faint { fill: #9198a1 } .card { fill: #0d1117; stroke: #3d444d } .range { stroke: #f0f6fc }
}
"""
MARGIN, NAME_WIDTH, PANEL_WIDTH, BAR_WIDTH, ROW_HEIGHT = 20, 110, 250, 175, 20


@dataclass(frozen=True)
class Column:
    figure: str
    title: str
    hint: str


@dataclass(frozen=True)
class Plot:
    workloads: list[str]
    columns: list[Column]


MEMORY = Column("memory", "Peak memory", "MiB, less is better")
PLOTS = {
    "throughput": Plot(
        ["one", "small", "three", "large"],
        [
            Column("rate", "Throughput", "records a second, more is better"),
            Column("cpu", "Server CPU", "µs a record, less is better"),
            MEMORY,
        ],
    ),
    "latency": Plot(
        ["steady"],
        [
            Column(name, title, "ms from intended send to read")
            for name, title in (("p50", "p50"), ("p99", "p99"), ("p999", "p99.9"))
        ],
    ),
    "backlog": Plot(
        ["backlog", "sorted"],
        [
            Column("throughput", "Throughput", "MiB a second, more is better"),
            Column("p99_before", "A live stream's p99 before", "ms, less is better"),
            Column("p99_during", "and during the read", "ms, less is better"),
        ],
    ),
}


def draw(results: Results) -> dict[str, str]:
    """Those plots for which there are results."""
    return {name: svg for name, plot in PLOTS.items() if (svg := drawn(plot, results))}


def drawn(plot: Plot, results: Results) -> str | None:
    shapes: list[str] = []
    y = MARGIN + 42
    for workload in plot.workloads:
        systems = [system for system in NAMES if results.figure(workload, system, plot.columns[0].figure) is not None]
        if systems:
            shapes += band(plot, results, workload, systems, y)
            y += 32 + ROW_HEIGHT * len(systems)
    if not shapes:
        return None
    for place, column in enumerate(plot.columns):
        shapes.append(text(left_of(place), MARGIN + 12, column.title, "title"))
        shapes.append(text(left_of(place), MARGIN + 28, column.hint, "faint"))
    shapes.append(text(MARGIN, y + 14, "Medians of the rounds, with their ranges, or peaks.", "faint"))
    width, height = left_of(len(plot.columns)), y + 14 + MARGIN
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">'
    card = f'<rect class="card" x="0.5" y="0.5" width="{width - 1}" height="{height - 1}" rx="8"/>'
    return "\n".join([head, f"<style>{STYLE}</style>", card, *shapes, "</svg>\n"])


def band(plot: Plot, results: Results, workload: str, systems: list[str], top: int) -> Iterator[str]:
    """A workload's row of panels."""
    title = WORKLOADS[workload].title
    yield text(MARGIN, top + 14, title[0].upper() + title[1:], "title")
    cells = [cell for system in systems if (cell := results.cell(workload, system))]
    for row, cell in enumerate(cells):
        y = top + 24 + row * ROW_HEIGHT
        yield text(MARGIN, y + 11, NAMES[cell.system], "" if cell.system == "daybook" else "faint")
        for place, column in enumerate(plot.columns):
            # Panels with one unit have one scale.
            alike = [other.figure for other in plot.columns if other.hint == column.hint]
            largest = max(value for each in cells for figure in alike for value in each.values(figure))
            x, scale = left_of(place), BAR_WIDTH / (largest or 1)
            value, values = cell.figure(column.figure) or 0, cell.values(column.figure)
            length = max(1, value * scale)
            yield f'<rect x="{x}" y="{y}" width="{length:.1f}" height="14" rx="2" fill="{COLOURS[cell.system]}"/>'
            # A peak has no range.
            if column != MEMORY:
                yield f'<path class="range" d="M{x + min(values) * scale:.1f} {y + 7}H{x + max(values) * scale:.1f}"/>'
            yield text(round(x + max(values) * scale) + 6, y + 11, shown(value))


def left_of(column: int) -> int:
    return MARGIN + NAME_WIDTH + column * PANEL_WIDTH


def text(x: int, y: int, words: str, style: str = "") -> str:
    styled = f' class="{style}"' if style else ""
    return f'<text x="{x}" y="{y}"{styled}>{escape(words)}</text>'
