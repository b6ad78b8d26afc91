#!/usr/bin/env python3
"""Measure `analyze_logging` on whole solutions, and check it against the single-project tool.

Exits 1 if a solution takes 5 s or 500 MiB, or if a project's usages differ. Linux only.
"""

import argparse
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import usage
from running import Http, listening, over_http

# Under the checkouts folder. The oracle's README gives the repositories and commits.
SOLUTIONS = ("jellyfin/Jellyfin.sln", "orleans/Orleans.slnx")
SETTINGS = "services = ['analyzer']"
MAX_SECONDS = 5
MAX_MIB = 500
ALL = 1_000_000


@dataclass(frozen=True)
class Run:
    totals: dict[str, int]
    seconds: float
    peak_mib: float


def first_call(binary: Path, solution: Path) -> Run:
    """The default reply, from a process that has done nothing else."""
    with listening(binary, SETTINGS) as server:
        start = time.perf_counter()
        reply = Http(server.http).call("analyze_logging", path=str(solution))
        return Run(
            reply["Totals"], time.perf_counter() - start, usage.mebibytes(server.pid, "VmHWM")
        )


def differing_projects(fleet: Http, solution: Path) -> list[str]:
    def view(name: str) -> Any:
        return fleet.call("analyze_logging", path=str(solution), view=name, limit=ALL)

    def differs(project: dict[str, Any]) -> bool:
        alone = fleet.call("analyze_logger_usages_in_csproj", fullPathToCsproj=project["Path"])
        together = [it for it in usages if it["Project"] == project["Name"]]
        pairs = zip(alone["Usages"], together, strict=True)
        return (
            project["Summary"] != alone["Summary"]
            or len(together) != len(alone["Usages"])
            or any(a != {key: b[key] for key in a} for a, b in pairs)
        )

    usages = view("usages").get("Usages", [])
    return [project["Name"] for project in view("projects")["Projects"] if differs(project)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of flotilla")
    parser.add_argument("checkouts", type=Path, help="the folder that holds the repositories")
    parser.add_argument("solutions", nargs="*", default=SOLUTIONS, help="others to measure")
    parser.add_argument("--runs", type=int, default=5, help="the median time and top peak count")
    options = parser.parse_args()

    is_good = True
    print(f"{'solution':<32} projects files usages findings seconds  MiB differing")
    for name in options.solutions:
        solution = (options.checkouts / name).resolve()
        runs = [first_call(options.binary, solution) for _ in range(options.runs)]
        seconds = sorted(run.seconds for run in runs)[len(runs) // 2]
        mib = max(run.peak_mib for run in runs)
        with over_http(options.binary, SETTINGS) as fleet:
            differing = differing_projects(fleet, solution)

        is_good &= seconds < MAX_SECONDS and mib < MAX_MIB and not differing
        counts = "{Projects:8} {Files:5} {Usages:6} {Findings:8}".format_map(runs[0].totals)
        verdict = ", ".join(differing) or "none"
        print(f"{solution.name:<32} {counts} {seconds:7.2f} {mib:4.0f} {verdict}", flush=True)
    return 0 if is_good else 1


if __name__ == "__main__":
    sys.exit(main())
