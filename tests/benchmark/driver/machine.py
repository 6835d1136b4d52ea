"""The counters of the machine and of its processes, and its disk."""

import mmap
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20
CORES = os.cpu_count() or 1
TICKS = os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True)
class Counters:
    """Of the whole machine. Times are in seconds, and the rest in bytes to and from its disks."""

    clock: float
    busy: float
    waiting: float
    read: int
    written: int

    @staticmethod
    def now() -> "Counters":
        user, nice, system, _idle, waiting, irq, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
        pages = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
        busy = user + nice + system + irq + soft
        read, written = (int(pages[name]) * 1024 for name in ("pgpgin", "pgpgout"))
        return Counters(time.monotonic(), busy / TICKS, waiting / TICKS, read, written)


def cpu_seconds(pids: Iterable[int]) -> float:
    stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / TICKS


def peak_memory(pids: Iterable[int]) -> int:
    statuses = (Path(f"/proc/{pid}/status").read_text().split() for pid in pids)
    return sum(int(status[status.index("VmHWM:") + 1]) for status in statuses) * 1024


def reset_peak_memory(pids: Iterable[int]) -> None:
    for pid in pids:
        Path(f"/proc/{pid}/clear_refs").write_text("5")


def wait_until(condition: Callable[[], bool], seconds: float, every: float = 0.02) -> bool:
    """Whether it came true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(every)
    return True


def is_quiet() -> bool:
    """Whether, for a moment, less than a quarter of a core works or waits for a disk."""
    before = Counters.now()
    time.sleep(0.2)
    after = Counters.now()
    return (after.busy - before.busy) + (after.waiting - before.waiting) < (after.clock - before.clock) / 4


def await_steady_disk(folder: Path) -> None:
    """Until no small sync has stalled for a while. A virtual machine gives freed memory back to its host in a burst
    every 2 s, and its disk may stand still meanwhile."""
    stall_seconds, steady_seconds = 0.02, 2.5
    steady_since = time.monotonic()
    with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:

        def is_steady() -> bool:
            nonlocal steady_since
            began = time.monotonic()
            probe.write(b"x")
            os.fdatasync(probe.fileno())
            if time.monotonic() - began > stall_seconds:
                steady_since = time.monotonic()
            return began - steady_since > steady_seconds

        wait_until(is_steady, 15, every=0.005)


def free_bytes(folder: Path) -> int:
    space = os.statvfs(folder)
    return space.f_bfree * space.f_frsize


def open_files(folder: Path) -> Iterator[int]:
    """A descriptor of each file below a folder that a server may be changing."""
    for parent, _, names in os.walk(folder):
        for name in names:
            try:
                descriptor = os.open(os.path.join(parent, name), os.O_RDONLY)
            except FileNotFoundError:
                continue
            try:
                yield descriptor
            finally:
                os.close(descriptor)


def used_bytes(folder: Path) -> int:
    return sum(os.fstat(file).st_blocks * 512 for file in open_files(folder))


def evict(folder: Path) -> None:
    """Takes these files, and no others, out of the page cache. Only clean pages can go."""
    os.sync()
    for file in open_files(folder):
        os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)


def synced_limit(folder: Path, seconds: float) -> float:
    """Bytes a second, with one writer or with several, whichever the disk likes better."""

    def rate(writers: int) -> float:
        with ThreadPoolExecutor(writers) as pool:
            return sum(pool.map(lambda n: synced_rate(folder / f"synced-limit-{n}", seconds), range(writers)))

    return max(rate(1), rate(4))


def synced_rate(path: Path, seconds: float) -> float:
    """Bytes a second in large direct writes to newly allocated space, each followed by a sync."""
    write_bytes, allocated_bytes = 16 * MIB, 1024 * MIB
    file = os.open(path, os.O_CREAT | os.O_WRONLY | os.O_DIRECT)
    try:
        # A mapping is aligned as direct writes need.
        with mmap.mmap(-1, write_bytes) as block:
            block.write(os.urandom(MIB) * (write_bytes // MIB))
            began, written = time.monotonic(), 0
            while time.monotonic() - began < seconds:
                if written % allocated_bytes == 0:
                    os.posix_fallocate(file, written, allocated_bytes)
                written += os.pwrite(file, block, written)
                os.fdatasync(file)
            return written / (time.monotonic() - began)
    finally:
        os.close(file)
        path.unlink()
