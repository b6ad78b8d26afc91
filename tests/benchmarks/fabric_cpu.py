"""Compares the CPU that Flotilla and fabric-mcp spend on a run, both against the stand-in.

Each serves MCP on stdio to the same client. Linux only: CPU time is read from /proc.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import usage
from running import process

INPUT = "Ships sail at dawn. " * 50
ARGUMENTS = {
    "pattern_name": "greet",
    "input_text": INPUT,
    "variables": {"who": "Ada", "tone": "warm"},
}
WARM_UP_CALLS = 5


class Server:
    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        assert child.stdin and child.stdout
        self.requests, self.answers = child.stdin, child.stdout
        self.pid = child.pid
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

    def cpu_per_call(self, calls: int) -> float:
        before = usage.cpu_seconds(self.pid)
        for _ in range(calls):
            result = self.ask("tools/call", {"name": "fabric_run_pattern", "arguments": ARGUMENTS})
            assert not result.get("isError") and INPUT in json.dumps(result), result
        return (usage.cpu_seconds(self.pid) - before) / calls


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
        stand_in = stack.enter_context(process(*command))
        assert stand_in.stdout
        environment = {
            "FABRIC_BASE_URL": stand_in.stdout.readline().decode().strip(),
            "HOME": stack.enter_context(tempfile.TemporaryDirectory()),
            "FLOTILLA_SEARCH__DOWNLOAD": "false",
            "FASTMCP_CHECK_FOR_UPDATES": "off",
        }
        ours, theirs = (
            Server(stack.enter_context(process(*command, **environment)))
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
