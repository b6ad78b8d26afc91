#!/usr/bin/env python3
"""How well and how fast `find_tools` finds, through the real binary. See docs/performance.md."""

import argparse
import itertools
import json
import math
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from running import REVISION, WITHOUT_MODEL, Http, over_http

UPSTREAM = "tools"
TIMED_CATALOGUE = 5000


def read_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def serve(folder: Path, size: int) -> None:
    """Offers the set's tools on stdio, repeated under other names up to `size`."""
    tools = [
        {"name": it["name"], "description": it["description"], "inputSchema": it["input_schema"]}
        for it in read_lines(folder / "tools.jsonl")
    ]
    tools += [tools[n] | {"name": f"{tools[n]['name']}_{n}"} for n in range(size - len(tools))]
    server = {"name": UPSTREAM, "version": "1"}
    opening = {"protocolVersion": REVISION, "capabilities": {"tools": {}}, "serverInfo": server}
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = opening if request["method"] == "initialize" else {"tools": tools}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


def settings(folder: Path, mode: str, size: int) -> str:
    arguments = [str(Path(__file__).resolve()), "--serve", str(size), "-", str(folder.resolve())]
    return (
        f"{WITHOUT_MODEL if mode == 'lexical' else ''}[registry.upstreams.{UPSTREAM}]\n"
        f"command = {json.dumps(sys.executable)}\nargs = {json.dumps(arguments)}"
    )


def wait_for(mode: str, http: Http) -> int:
    while not (size := int(http.call("list_tools", category=UPSTREAM)["total"])):
        time.sleep(0.2)
    while http.call("find_tools", query="ready")["search_mode"] != mode:
        time.sleep(1)
    return size


def quality(http: Http, queries: list[Any]) -> str:
    scores = []
    for case in queries:
        found = http.call("find_tools", query=case["query"])["tools"]
        relevant = {f"{UPSTREAM}:{name}" for name in case["relevant"]}
        hits = [tool["name"] in relevant for tool in found]
        gain = sum(hit / math.log2(rank + 2) for rank, hit in enumerate(hits))
        best = sum(1 / math.log2(rank + 2) for rank in range(min(10, len(relevant))))
        scores.append((any(hits[:1]), sum(hits[:5]) / len(relevant), gain / best))
    first, recall, ndcg = (100 * statistics.mean(column) for column in zip(*scores, strict=True))
    return f"hit@1 {first:.1f}, recall@5 {recall:.1f}, nDCG@10 {ndcg:.1f}"


def latency(http: Http, queries: list[Any]) -> str:
    milliseconds = []
    for case in queries:
        started = time.perf_counter()
        http.call("find_tools", query=case["query"])
        milliseconds.append(1000 * (time.perf_counter() - started))
    cuts = statistics.quantiles(milliseconds, n=100)
    return f"p50 {cuts[49]:.1f} ms, p95 {cuts[94]:.1f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("sets", type=Path, nargs="+", help="the last one's tools are timed")
    parser.add_argument("--serve", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve is not None:
        return serve(arguments.sets[0], arguments.serve)

    queries = {folder: read_lines(folder / "queries.jsonl") for folder in arguments.sets}
    for folder, mode in itertools.product(queries, ("lexical", "hybrid")):
        with over_http(arguments.binary, settings(folder, mode, 0)) as http:
            tools = wait_for(mode, http)
            print(f"{folder.name}, {tools} tools, {mode}: {quality(http, queries[folder])}")

    largest = settings(arguments.sets[-1], "hybrid", TIMED_CATALOGUE)
    with over_http(arguments.binary, largest) as http:
        tools = wait_for("hybrid", http)
        for folder, cases in queries.items():
            print(f"{folder.name}'s queries, {tools} tools: {latency(http, cases)}")


if __name__ == "__main__":
    main()
