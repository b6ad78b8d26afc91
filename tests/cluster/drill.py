"""Installs the chart, then restarts, scales and kills its pods under load. `run` starts it."""

import base64
import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any
from urllib.request import urlopen

from load import CALLS, WORKERS, Load, Mcp

COMPONENTS = ["adapter", *CALLS]


def run(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def helm(verb: str, *flags: str) -> None:
    chart = ["flotilla", "deploy/helm/flotilla", "--values=tests/cluster/values.yaml"]
    run("helm", verb, *chart, f"--set=database.url={os.environ['TEST_DATABASE_URL']}", *flags)


def admin_key() -> str:
    secret = json.loads(run("kubectl", "get", "secret/flotilla-auth", "--output=json"))
    return base64.b64decode(secret["data"]["admin-key"]).decode()


def pods(component: str) -> list[Any]:
    selector = f"--selector=app.kubernetes.io/component={component}"
    return list(json.loads(run("kubectl", "get", "pods", selector, "--output=json"))["items"])


def until(is_so: Callable[[], bool], patience: float = 180) -> float:
    started = time.monotonic()
    while not is_so():
        assert time.monotonic() - started < patience, "it never happened"
        time.sleep(0.25)
    return time.monotonic() - started


def settle(component: str, replicas: int) -> None:
    run("kubectl", "rollout", "status", f"deployment/flotilla-{component}", "--timeout=300s")
    until(lambda: len(pods(component)) == replicas)


def has_taken_calls(pod: Any) -> bool:
    try:
        with urlopen(f"http://{pod['status']['podIP']}:7410/metrics", timeout=1) as page:
            return bool(re.search(rb'flotilla_grpc_calls_total\{.*"Ok"\} [1-9]', page.read()))
    except (KeyError, OSError):
        return False


def process_id(pod: Any) -> int:
    container = pod["status"]["containerStatuses"][0]["containerID"].split("//")[1]
    (found,) = (it for it in Path("/proc").glob("[0-9]*/cgroup") if container in read(it))
    return int(found.parent.name)


def read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


class Fabric(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(b'["summarize"]')

    def log_message(self, *_: Any, **__: Any) -> None:
        pass


def install() -> str:
    run("kubectl", "create", "configmap", "shop", "--from-file=examples/Shop")
    helm("install", "--wait", "--timeout=300s")
    run("helm", "test", "flotilla")
    key = admin_key()
    print(f"installed: {sum(len(pods(it)) for it in COMPONENTS)} pods; helm test passed")

    for service, call in CALLS.items():
        fault = Mcp(key).fault_of(*call)
        assert not fault, fault
        print(f"{service}: {call[0]} answers through the adapter")
    assert Mcp("wrong").fault_of(*CALLS["stats"]) == "HTTP 401"
    method = "flotilla.registry.v1.RegistryService/ListTools"
    credential = f"authorization: Bearer {key}"
    listed = run("grpcurl", "-plaintext", "-H", credential, "flotilla-registry:7411", method)
    print(f"registry: ListTools answers over gRPC, with {json.loads(listed)['total']} tools")

    helm("upgrade")
    assert admin_key() == key, "the upgrade changed the generated key"
    return key


def restart_everything(key: str) -> None:
    with Load(key, list(CALLS)) as load:
        run("kubectl", "rollout", "restart", *(f"deployment/flotilla-{it}" for it in COMPONENTS))
        for component in COMPONENTS:
            settle(component, 2)
    print(f"rolling restart of every Deployment: {load}")
    assert not load.faults


def scale_out(key: str) -> None:
    run("kubectl", "scale", "deployment/flotilla-registry", "--replicas=1")
    settle("registry", 1)
    with Load(key, ["registry"]) as load:
        run("kubectl", "scale", "deployment/flotilla-registry", "--replicas=3")
        seconds = until(lambda: sum(map(has_taken_calls, pods("registry"))) == 3)
    print(f"scaling from 1 to 3: all take calls after {seconds:.1f} s; {load}")
    assert not load.faults and seconds <= 15


def disturb(key: str, name: str, number: signal.Signals, seconds: float) -> None:
    with Load(key, ["memory"]) as load:
        time.sleep(3)
        victim = process_id(pods("memory")[0 if number == signal.SIGKILL else 1])
        os.kill(victim, number)
        time.sleep(seconds)
        if number == signal.SIGSTOP:
            os.kill(victim, signal.SIGCONT)
        time.sleep(3)
    print(f"a {name} pod, with at most {WORKERS} calls in flight: {load}")
    assert sum(load.faults.values()) <= WORKERS


def main() -> None:
    fabric = ThreadingHTTPServer(("10.244.0.1", 8080), Fabric)
    Thread(target=fabric.serve_forever, daemon=True).start()
    key = install()
    restart_everything(key)
    scale_out(key)
    disturb(key, "killed", signal.SIGKILL, 10)
    disturb(key, "frozen", signal.SIGSTOP, 12)


if __name__ == "__main__":
    main()
