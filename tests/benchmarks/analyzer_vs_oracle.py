#!/usr/bin/env python3
"""Measure the analyzer's accuracy and CPU time against the C# compiler, on real projects.

Exits 1 if precision, recall or exact rows are below 0.995 on any project, or if the analyzer
takes more than a tenth of the oracle's CPU time in all. Unix only.
"""

import argparse
import json
import resource
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Under the checkouts folder. The oracle's README gives the repositories and commits.
PROJECTS = (
    "jellyfin/Emby.Server.Implementations/Emby.Server.Implementations.csproj",
    "jellyfin/src/Jellyfin.LiveTv/Jellyfin.LiveTv.csproj",
    "eShop/src/Ordering.API/Ordering.API.csproj",
    "yarp/src/ReverseProxy/Yarp.ReverseProxy.csproj",
    "orleans/src/Orleans.Runtime/Orleans.Runtime.csproj",
    "orleans/test/Grains/TestInternalGrains/TestInternalGrains.csproj",
    "Sonarr/src/NzbDrone.Core/Sonarr.Core.csproj",
)
TOOL = "analyze_logger_usages_in_csproj"
MIN_ACCURACY = 0.995
MAX_CPU_RATIO = 0.1

Json = dict[str, Any]
Place = tuple[str, int, int]


@dataclass(frozen=True)
class Run:
    result: Json
    cpu_seconds: float


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_once(command: Sequence[str | Path]) -> Run:
    before = children_cpu_seconds()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return Run(json.loads(output), children_cpu_seconds() - before)


def fastest(command: Sequence[str | Path], runs: int) -> Run:
    """Leaves out cold caches, and the oracle's compilation of itself on its first run."""
    return min((run_once(command) for _ in range(runs)), key=lambda run: run.cpu_seconds)


def place(location: Json) -> Place:
    return location["FilePath"], location["LineNumber"], location["CharacterPosition"]


def share(part: int, whole: int) -> float:
    return part / whole if whole else 1.0


def accuracy(expected: Json, actual: Json) -> tuple[float, float, float]:
    """Precision, recall and exact rows, leaving out the calls that the oracle cannot decide."""
    undecided = {place(location) for location in expected["Oracle"]["Undecided"]}
    wanted = {place(usage["Location"]): usage for usage in expected["Usages"]}
    scored = [usage for usage in actual["Usages"] if place(usage["Location"]) not in undecided]
    found = {place(usage["Location"]): usage for usage in scored}
    shared = wanted.keys() & found.keys()
    exact = sum(wanted[key] == found[key] for key in shared)
    return (
        share(len(shared), len(scored)),
        share(len(shared), len(wanted)),
        share(exact, len(wanted)),
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of flotilla")
    parser.add_argument("oracle", type=Path, help="the roslyn-oracle folder")
    parser.add_argument("checkouts", type=Path, help="the folder that holds the repositories")
    parser.add_argument("projects", nargs="*", default=PROJECTS, help="other projects to measure")
    parser.add_argument("--runs", type=int, default=3, help="runs of each; the fastest counts")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    own_seconds = oracle_seconds = 0.0
    is_accurate = True

    print(f"{'project':<30} usages precision recall  exact  CPU s oracle")
    for project in options.projects:
        csproj = (options.checkouts / project).resolve()
        arguments = json.dumps({"fullPathToCsproj": str(csproj)})
        own = fastest([options.binary.resolve(), "call", TOOL, arguments, "--json"], options.runs)
        oracle = fastest([options.oracle.resolve() / "run", csproj], options.runs)

        precision, recall, exact = accuracy(oracle.result, own.result)
        is_accurate &= min(precision, recall, exact) >= MIN_ACCURACY
        own_seconds += own.cpu_seconds
        oracle_seconds += oracle.cpu_seconds
        print(
            f"{csproj.stem:<30} {len(oracle.result['Usages']):6} {precision:9.4f} {recall:6.4f}"
            f" {exact:6.4f} {own.cpu_seconds:6.2f} {oracle.cpu_seconds:6.2f}",
            flush=True,
        )

    ratio = own_seconds / oracle_seconds
    print(f"CPU time: {own_seconds:.2f} s against {oracle_seconds:.2f} s, a ratio of {ratio:.3f}")
    return 0 if is_accurate and ratio <= MAX_CPU_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
