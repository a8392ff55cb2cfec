"""The kernel's account of a container's processes and their time, which covers whatever is started in it later."""

from pathlib import Path


def cpu_counter(pid: int, proc: Path = Path("/proc"), root: Path = Path("/sys/fs/cgroup")) -> Path:
    """The file to read for the group of this process. Where both versions are mounted, the first does the counting."""
    groups: dict[str, str] = {}
    for line in (proc / str(pid) / "cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        groups |= dict.fromkeys(controllers.split(","), path.lstrip("/"))
    if "cpuacct" in groups:
        return root / "cpuacct" / groups["cpuacct"] / "cpuacct.usage"
    return root / groups[""] / "cpu.stat"


def members(counter: Path) -> set[int]:
    return set(map(int, counter.with_name("cgroup.procs").read_text().split()))


def read_cpu_s(counter: Path) -> float:
    words = counter.read_text().split()
    return int(words[words.index("usage_usec") + 1]) / 1e6 if counter.name == "cpu.stat" else int(words[0]) / 1e9
