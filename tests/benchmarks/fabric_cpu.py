"""Compares the CPU that Flotilla and fabric-mcp spend on a run, both against the stand-in.

Each serves MCP on stdio to the same client. Linux only: CPU time is read from /proc.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

INPUT = "Ships sail at dawn. " * 50
ARGUMENTS = {
    "pattern_name": "greet",
    "input_text": INPUT,
    "variables": {"who": "Ada", "tone": "warm"},
}
WARM_UP_CALLS = 5


@contextmanager
def running(command: list[str], environment: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment
    ) as process:
        try:
            yield process
        finally:
            process.kill()


class Server:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.requests, self.answers = process.stdin, process.stdout
        self.proc = Path("/proc", str(process.pid))
        self.last_id = 0
        client = {"name": "benchmark", "version": "1"}
        opening = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        self.ask("initialize", opening)
        self.send(method="notifications/initialized")
        self.cpu_per_call(WARM_UP_CALLS)

    def send(self, **message: Any) -> None:
        self.requests.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.requests.flush()

    def ask(self, method: str, params: dict[str, Any]) -> Any:
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=params)
        answers = map(json.loads, self.answers)
        return next(answer for answer in answers if answer.get("id") == self.last_id)["result"]

    def cpu_seconds(self) -> float:
        """User and system time of all threads, those that have ended included."""
        fields = (self.proc / "stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def cpu_per_call(self, calls: int) -> float:
        before = self.cpu_seconds()
        for _ in range(calls):
            result = self.ask("tools/call", {"name": "fabric_run_pattern", "arguments": ARGUMENTS})
            assert not result.get("isError") and INPUT in json.dumps(result), result
        return (self.cpu_seconds() - before) / calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flotilla", help="the path of the binary")
    parser.add_argument("fabric_mcp", help="the path of the fabric-mcp command")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--chunk-delay", default="0.01", help="the stand-in's seconds per event")
    options = parser.parse_args()
    with ExitStack() as stack:
        script = str(Path(__file__).with_name("fabric_standin.py"))
        command = [sys.executable, script, "--chunk-delay", options.chunk_delay]
        stand_in = stack.enter_context(running(command, dict(os.environ)))
        assert stand_in.stdout
        environment = {
            "FABRIC_BASE_URL": stand_in.stdout.readline().decode().strip(),
            "HOME": stack.enter_context(tempfile.TemporaryDirectory()),
            "FLOTILLA_SEARCH__DOWNLOAD": "false",
            "FASTMCP_CHECK_FOR_UPDATES": "off",
        }
        ours, theirs = (
            Server(stack.enter_context(running(command, environment)))
            for command in (
                [options.flotilla, "up", "--stdio"],
                [options.fabric_mcp, "--transport", "stdio"],
            )
        )
        # The clock ticks every 10 ms, so the cheaper server needs more calls.
        rounds = [(ours.cpu_per_call(100), theirs.cpu_per_call(20)) for _ in range(options.rounds)]
    mine, other = (statistics.mean(seconds) * 1000 for seconds in zip(*rounds, strict=True))
    print(f"CPU per call: Flotilla {mine:.2f} ms, fabric-mcp {other:.1f} ms, 1/{other / mine:.0f}")


if __name__ == "__main__":
    main()
