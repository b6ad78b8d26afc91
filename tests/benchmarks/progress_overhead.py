"""Compares an analysis with and without a progress token, over HTTP and over stdio."""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

TOOL = "analyze_logger_usages_in_csproj"
REVISION = "2026-07-28"
WARM_UP_ROUNDS = 5

# Sends one request, and returns every message of its answer.
Exchange = Callable[[bytes], list[bytes]]


@contextmanager
def flotilla(binary: Path, *flags: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    command = [str(binary), "up", *flags]
    environment = {"FLOTILLA_SERVICES": '["analyzer"]', "FLOTILLA_LOG__LEVEL": "warn"}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment) as process:
        assert process.stdin and process.stdout
        try:
            yield process.stdin, process.stdout
        finally:
            process.terminate()


@contextmanager
def over_http(binary: Path) -> Iterator[Exchange]:
    with flotilla(binary, "--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0") as (_, greeting):
        url = next(line.split()[1].decode() for line in greeting if b"MCP" in line)
        connection = HTTPConnection(urlsplit(url).netloc)
        headers = {
            "accept": "application/json, text/event-stream",
            "content-type": "application/json",
            "mcp-protocol-version": REVISION,
            "mcp-method": "tools/call",
            "mcp-name": TOOL,
        }

        def exchange(request: bytes) -> list[bytes]:
            connection.request("POST", "/mcp", request, headers)
            lines = connection.getresponse().read().splitlines()
            return [line.removeprefix(b"data:") for line in lines if line]

        yield exchange


@contextmanager
def over_stdio(binary: Path) -> Iterator[Exchange]:
    with flotilla(binary, "--stdio") as (requests, answers):

        def exchange(request: bytes) -> list[bytes]:
            requests.write(request + b"\n")
            requests.flush()
            messages = [answers.readline()]
            while b"notifications/progress" in messages[-1][:64]:
                messages.append(answers.readline())
            return messages

        yield exchange


def request(csproj: Path, with_token: bool) -> bytes:
    meta = {
        "io.modelcontextprotocol/protocolVersion": REVISION,
        "io.modelcontextprotocol/clientCapabilities": {},
        **({"progressToken": "token"} if with_token else {}),
    }
    params = {"name": TOOL, "arguments": {"fullPathToCsproj": str(csproj)}, "_meta": meta}
    return json.dumps(
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    ).encode()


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
