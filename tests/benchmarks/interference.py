#!/usr/bin/env python3
"""An echo call's latency while the same process analyzes, embeds or summarizes without pause."""

import argparse
import itertools
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import echo
from running import Http, listening

CONNECTIONS = 8
STEADILY = ["--rate=200"]
SECONDS = 10
WORDS = (Path(__file__).parents[2] / "README.md").read_text().split()

# One step of the heavy work, given its number.
Work = Callable[[Http, int], object]


def text(seed: int, words: int) -> str:
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def embed(http: Http, step: int) -> None:
    http.call("add_memory", text=text(step, 10_000))
    while http.call("search_memory", query="ready")["search_mode"] != "hybrid":
        time.sleep(0.05)


def beside(binary: Path, work: Work) -> str:
    done = threading.Event()
    with echo.upstream() as url, listening(binary, echo.exposed(url)) as server:
        http = Http(server.http)
        work(http, 0)

        def keep_working() -> None:
            for step in itertools.takewhile(lambda _: not done.is_set(), itertools.count(1)):
                work(http, step)

        with ThreadPoolExecutor() as threads:
            working = threads.submit(keep_working)
            try:
                target = echo.Target(server.http, [server.pid], flags=STEADILY)
                report = echo.load(target, CONNECTIONS, SECONDS)
            finally:
                done.set()
            working.result()
    return f"{report['p50_ms']:.2f} | {report['p99_ms']:.1f} | {report['max_ms']:.1f}"


def run(binary: Path, solution: Path | None) -> None:
    long_output = text(0, 1_000_000)
    works: dict[str, Work] = {
        "nothing": lambda _, __: time.sleep(0.1),
        "embedding": embed,
        "summarizing": lambda http, _: http.call("summarize_text", text=long_output),
    }
    if solution:
        path = str(solution.resolve())
        works[f"analyzing {solution.name}"] = lambda http, _: http.call(
            "analyze_logging", path=path
        )
    print("| Beside | p50, ms | p99, ms | Slowest, ms |\n|---|---|---|---|")
    for name, work in works.items():
        print(f"| {name} | {beside(binary, work)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--solution", type=Path, help="a large C# solution")
    arguments = parser.parse_args()
    run(arguments.binary, arguments.solution)
