"""Starts Flotilla apart from the user's own, and calls its tools over HTTP."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit

REVISION = "2025-11-25"


@contextmanager
def flotilla(binary: Path, settings: str, *flags: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The standard input and output of `flotilla up`."""
    with tempfile.TemporaryDirectory() as home:
        file = Path(home, "flotilla.toml")
        file.write_text(f"data_dir = 'data'\nlog.level = 'warn'\n{settings}")
        ours = {name: it for name, it in os.environ.items() if not name.startswith("FLOTILLA_")}
        command = [str(binary), "up", f"--config={file}", *flags]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=ours) as process:
            assert process.stdin and process.stdout
            try:
                yield process.stdin, process.stdout
            finally:
                process.terminate()


class Http:
    def __init__(self, url: str) -> None:
        self.connection = HTTPConnection(urlsplit(url).netloc)

    def exchange(self, request: bytes) -> list[bytes]:
        """Every message of the answer."""
        headers = {
            "accept": "application/json, text/event-stream",
            "content-type": "application/json",
            "mcp-protocol-version": REVISION,
        }
        self.connection.request("POST", "/mcp", request, headers)
        lines = self.connection.getresponse().read().splitlines()
        return [line.removeprefix(b"data:") for line in lines if line]

    def call(self, tool: str, **arguments: object) -> Any:
        result = json.loads(self.exchange(tool_call(tool, arguments))[-1])["result"]
        assert not result["isError"], result
        return result["structuredContent"]


@contextmanager
def over_http(binary: Path, settings: str) -> Iterator[Http]:
    any_ports = ["--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0"]
    with flotilla(binary, settings, *any_ports) as (_, greeting):
        yield Http(next(line.split()[1].decode() for line in greeting if b"MCP" in line))


def tool_call(tool: str, arguments: dict[str, Any], **meta: object) -> bytes:
    params = {"name": tool, "arguments": arguments, "_meta": meta}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return json.dumps(request).encode()
