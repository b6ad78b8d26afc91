#!/usr/bin/env python3
"""Keeps a fleet under rough use, then checks that it has let go of what it took."""

import argparse
import itertools
import json
import random
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import echo
import usage
from running import Http, Server, listening

CALLERS = 24
WARM_UP = 30
SECONDS_BETWEEN_KILLS = 3
# Longer than idle connections and threads are kept.
REST = 100
# The allocator and the caches settle within this share of their size.
MEMORY_SLACK = 1.15
PROJECT = str(Path(__file__).resolve().parents[2] / "examples" / "Shop" / "Shop.csproj")
SERIALS = itertools.count()


class Caller:
    """Each request has an id and a token of its own, and its reply must have both."""

    def __init__(self, url: str) -> None:
        self.url, self.http = url, Http(url)
        self.token = ""

    def request(self, tool: str, **arguments: object) -> bytes:
        params = {"name": tool, "arguments": arguments, "_meta": {"progressToken": self.token}}
        message = {"jsonrpc": "2.0", "id": self.token, "method": "tools/call", "params": params}
        return json.dumps(message).encode()

    def ask(self, tool: str, **arguments: object) -> Any:
        *progress, answer = map(json.loads, self.http.exchange(self.request(tool, **arguments)))
        assert answer["id"] == self.token and "result" in answer, answer
        assert all(report["params"]["progressToken"] == self.token for report in progress)
        return answer["result"]

    def call(self, tool: str, **arguments: object) -> Any:
        result = self.ask(tool, **arguments)
        assert not result["isError"], result
        return result["structuredContent"]

    def echo(self) -> None:
        result = self.ask(f"{random.choice(['json', 'sse', 'stdio'])}_echo", text=self.token)
        assert result["content"][0]["text"] == self.token, result

    def echo_from_a_dying_upstream(self) -> None:
        result = self.ask(
            f"dying{random.choice(['http', 'stdio'])}_echo", text=self.token, wait_ms=20
        )
        text = result["content"][0]["text"]
        assert text.startswith("Error: ") if result["isError"] else text == self.token, result

    def find_and_call(self) -> None:
        assert self.call("find_tools", query=f"return the text {self.token} unchanged")["tools"]
        arguments = {"text": self.token}
        assert (
            self.call("call_tool", tool_name="sse:echo", arguments=arguments)["output"]
            == self.token
        )

    def summarize(self) -> None:
        arguments = {"text": f"{self.token} failed\n", "repeat": 5000}
        result = self.call("call_tool_summarized", tool_name="json:echo", arguments=arguments)
        assert self.token in json.dumps(result), result

    def remember(self) -> None:
        memory = self.call("add_memory", text=f"The token is {self.token}.")["memory_id"]
        found = self.call("search_memory", query=self.token)["results"]
        assert memory in [it["memory_id"] for it in found], found
        self.call("delete_memory", memory_id=memory, confirm=True)
        self.call("get_stats")

    def analyze(self) -> None:
        assert self.call("analyze_logger_usages_in_csproj", fullPathToCsproj=PROJECT)["Usages"]

    def leave(self, seconds: float, **arguments: object) -> None:
        """Sends a call on a connection of its own, and closes that without reading."""
        tool, http = f"{random.choice(['json', 'sse', 'stdio'])}_echo", Http(self.url)
        with closing(http.connection):
            http.send(self.request(tool, text=self.token, **arguments))
            time.sleep(seconds)

    def cancel(self) -> None:
        self.leave(random.uniform(0, 0.05), wait_ms=2000)

    def stop_reading(self) -> None:
        self.leave(2, repeat=500_000)


MIX: dict[Callable[[Caller], None], float] = {
    Caller.echo: 70,
    Caller.echo_from_a_dying_upstream: 15,
    Caller.cancel: 8,
    Caller.find_and_call: 2,
    Caller.remember: 2,
    Caller.summarize: 1,
    Caller.analyze: 1,
    Caller.stop_reading: 0.2,
}


def keep_calling(url: str, until: float) -> Counter[str]:
    caller, done = Caller(url), Counter[str]()
    with closing(caller.http.connection):
        while time.monotonic() < until:
            [action] = random.choices(list(MIX), list(MIX.values()))
            caller.token = f"token{next(SERIALS)}x"
            action(caller)
            done[action.__name__] += 1
            time.sleep(0.02)
    return done


def soak(server: Server, seconds: float, restart_http_upstream: Callable[[], None]) -> Counter[str]:
    until, killer, kills = time.monotonic() + seconds, Caller(server.http), 0
    with ThreadPoolExecutor(CALLERS) as threads, closing(killer.http.connection):
        callers = [threads.submit(keep_calling, server.http, until) for _ in range(CALLERS)]
        while time.monotonic() + 2 * SECONDS_BETWEEN_KILLS < until:
            time.sleep(SECONDS_BETWEEN_KILLS)
            killer.ask("dyinghttp_echo", text="", crash=True)
            killer.ask("dyingstdio_echo", text="", crash=True)
            restart_http_upstream()
            kills += 2
        return sum((caller.result() for caller in callers), Counter(kill=kills))


def holdings(server: Server) -> dict[str, float]:
    time.sleep(REST)
    http = Http(server.http)
    with closing(http.connection):
        samples = (line.partition(" ") for line in http.get("/metrics")[1].splitlines())
        metrics = {name: value for name, _, value in samples}
        return {
            "MiB": round(usage.mebibytes(server.pid)),
            "tasks": int(metrics["flotilla_tasks"]),
            "calls in flight": int(metrics["flotilla_calls_in_flight"]),
            "descriptors": usage.descriptors(server.pid),
            "children": usage.children(server.pid),
        }


def run(binary: Path, seconds: float = 600) -> None:
    with ExitStack() as stack:
        dying = stack.enter_context(ExitStack())
        urls = {
            "json": stack.enter_context(echo.upstream()),
            "sse": stack.enter_context(echo.upstream("--sse")),
            "dyinghttp": dying.enter_context(echo.upstream()),
        }
        child = f"{{ command = 'node', args = ['{echo.SERVER}', '--stdio'], expose = true }}"
        settings = "".join(echo.exposed(url, name) for name, url in urls.items())
        settings += f"registry.upstreams.stdio = {child}\nregistry.upstreams.dyingstdio = {child}"
        server = stack.enter_context(listening(binary, settings))

        def restart_http_upstream() -> None:
            dying.close()
            dying.enter_context(echo.upstream(port=urlsplit(urls["dyinghttp"]).port or 0))

        # The model, the vocabulary and the databases are loaded on first use, and then kept.
        soak(server, WARM_UP, restart_http_upstream)
        before = holdings(server)
        done = soak(server, seconds, restart_http_upstream)
        after = holdings(server)
        for tool in ("dyinghttp_echo", "dyingstdio_echo"):
            assert not Caller(server.http).ask(tool, text="back")["isError"], tool
    print(f"done: {dict(done)}\nbefore: {before}\nafter: {after}")
    before["MiB"] *= MEMORY_SLACK
    assert all(after[what] <= before[what] for what in after), "the fleet holds more than before"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--seconds", type=float, default=600)
    arguments = parser.parse_args()
    run(arguments.binary, arguments.seconds)
