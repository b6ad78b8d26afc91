#!/usr/bin/env python3
"""Compares an analysis with and without a progress token, over HTTP and over stdio."""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import running

TOOL = "analyze_logger_usages_in_csproj"
SETTINGS = "services = ['analyzer']"
WARM_UP_ROUNDS = 5

# Sends one request, and returns every message of its answer.
Exchange = Callable[[bytes], list[bytes]]


@contextmanager
def over_http(binary: Path) -> Iterator[Exchange]:
    with running.over_http(binary, SETTINGS) as http:
        yield http.exchange


@contextmanager
def over_stdio(binary: Path) -> Iterator[Exchange]:
    with running.flotilla(binary, SETTINGS, "--stdio") as (requests, answers):

        def exchange(request: bytes) -> list[bytes]:
            requests.write(request + b"\n")
            requests.flush()
            messages = [answers.readline()]
            while b"notifications/progress" in messages[-1][:64]:
                messages.append(answers.readline())
            return messages

        client = {"name": "benchmark", "version": "1"}
        params = {"protocolVersion": running.REVISION, "capabilities": {}, "clientInfo": client}
        opening = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}
        exchange(json.dumps(opening).encode())
        yield exchange


def request(csproj: Path, with_token: bool) -> bytes:
    meta = {"progressToken": "token"} if with_token else {}
    return running.tool_call(TOOL, {"fullPathToCsproj": str(csproj)}, **meta)


def measure(exchange: Exchange, csproj: Path, rounds: int) -> str:
    expected = json.loads(exchange(request(csproj, False))[-1])["result"]
    assert not expected["isError"], expected
    seconds: dict[bool, list[float]] = {False: [], True: []}
    notifications = 0
    for number in range(-WARM_UP_ROUNDS, rounds):
        for with_token in (False, True) if number % 2 else (True, False):
            started = time.perf_counter()
            *progress, response = exchange(request(csproj, with_token))
            if number >= 0:
                seconds[with_token].append(time.perf_counter() - started)
            assert json.loads(response)["result"] == expected
            notifications = max(notifications, len(progress))
    ratio = statistics.median(b / a for a, b in zip(seconds[False], seconds[True], strict=True))
    plain = statistics.median(seconds[False])
    return f"{plain * 1000:.1f} ms without, {ratio - 1:+.1%} with {notifications} notifications"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("csproj", type=Path)
    parser.add_argument("--rounds", type=int, default=200)
    arguments = parser.parse_args()
    for name, transport in [("HTTP", over_http), ("stdio", over_stdio)]:
        with transport(arguments.binary) as exchange:
            print(f"{name:5}", measure(exchange, arguments.csproj.resolve(), arguments.rounds))


if __name__ == "__main__":
    main()
