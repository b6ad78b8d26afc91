"""The echo upstream and the load driver of `mcp-load`."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from running import process

SERVER = Path(__file__).resolve().parent / "mcp-load" / "echo.mjs"
DRIVER = SERVER.with_name("load.mjs")


@contextmanager
def upstream(*flags: str, port: int = 0) -> Iterator[str]:
    """Its URL. It has sessions, because without one mcp-proxy sends one call at a time."""
    with process("node", SERVER, f"--port={port}", "--sessions", *flags) as child:
        assert child.stdout
        yield child.stdout.readline().decode().strip()


def exposed(url: str, name: str = "up") -> str:
    """The settings that put it behind Flotilla, as `NAME_echo`."""
    return f"registry.upstreams.{name} = {{ url = '{url}', expose = true }}\n"


@dataclass
class Target:
    url: str
    pids: Sequence[int]
    tool: str = "up_echo"
    flags: Sequence[str] = ()


def load(target: Target, connections: int, seconds: float, warm_up: float = 1) -> dict[str, float]:
    """The driver's report. It checks every reply, and one bad reply is an error."""
    command = [
        *("node", str(DRIVER), target.url, f"--tool={target.tool}", *target.flags),
        *(f"--connections={connections}", f"--seconds={seconds}", f"--warmup={warm_up}"),
        *(f"--pid={pid}" for pid in target.pids),
    ]
    run = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True)
    assert run.returncode == 0, run.stdout
    report: dict[str, float] = json.loads(run.stdout)
    return report
