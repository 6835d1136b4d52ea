"""What a run has been asked to do, and where its programs are."""

from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
TOOLS = ROOT / "target/test-tools"
LOAD = TOOLS / "benchmark-load/load"
FLOOR = TOOLS / "benchmark-floor/release/floor"
KAFKA_JARS = TOOLS / "benchmark-kafka"


@dataclass(frozen=True)
class Options:
    systems: list[str]
    workloads: list[str]
    rounds: int
    seconds: float
    warm_up: float
    daybook: Path
    data: Path
    out: Path
    during: str | None


class Failure(Exception):
    """A cell could not be measured."""
