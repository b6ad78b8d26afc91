"""Loopback stand-in for `fabric --serve`, written from the source of Fabric 1.4.470.

Prints its base URL on stdout when ready. Models: `echo` repeats the rendered prompt,
and part way `echo-fail` sends an error, `echo-drop` hangs up, `echo-short` just completes.
Where Fabric would read a file or run a plugin, the text gets an `[UNSAFE ...]` marker
and nothing is touched. Not modelled: write routes, saved sessions, YouTube.
"""

import argparse
import json
import re
import signal
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

Obj = dict[str, Any]
PATTERNS = {
    "brief": "Résumé en bref — 要約 🚢\n",
    "greet": "Greet {{who}} in a {{tone}} voice ☺\n<note>{{input}}</note>\nEnd.\n",
    "sketch": "graph TD\n  A[départ] --> B[港]",
}
CONTEXTS = {"harbour": "Setting: a small harbour."}
STRATEGIES = [{"name": "steps", "description": "One step at a time", "prompt": "Number each step."}]
MODELS = ["echo", "echo-fail", "echo-drop", "echo-short"]
KEYS = dict.fromkeys(
    ["anthropic", "deepseek", "gemini", "grokai", "groq", "openrouter", "silicon"], ""
) | {
    "mistral": "FAKE0no0known0prefix0wxyz",
    "openai": "sk-FAKE-standin-abcd",
}
FIELDS: dict[str, Any] = (
    dict.fromkeys(
        [
            "userinput",
            "vendor",
            "model",
            "contextname",
            "patternname",
            "strategyname",
            "sessionname",
            "language",
            "thinking",
            "searchlocation",
            "input",
        ],
        str,
    )
    | dict.fromkeys(["temperature", "topp", "frequencypenalty", "presencepenalty"], (int, float))
    | {"prompts": list, "variables": dict, "search": bool, "modelcontextlength": int}
)
DIAGRAMS = ("graph TD", "gantt", "flowchart", "sequenceDiagram", "classDiagram", "stateDiagram")
TOKEN, HOLE, RECORD_LOCK = re.compile(r"\{\{([^{}]+)\}\}"), "\0input\0", threading.Lock()


def encode(value: Any) -> bytes:
    """JSON as Go writes it: compact, raw UTF-8, HTML characters escaped."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return re.sub("[<>&\u2028\u2029]", lambda m: f"\\u{ord(m[0]):04x}", text).encode(
        errors="replace"
    )


def bind(value: Any) -> Obj:
    """JSON as Go reads it: any key case, unknown keys and nulls dropped, types strict."""
    if not isinstance(value, dict):
        raise TypeError("json: cannot unmarshal a non-object")
    known = {k.lower(): v for k, v in value.items() if k.lower() in FIELDS and v is not None}
    for key, item in known.items():
        if (
            not isinstance(item, FIELDS[key])
            or isinstance(item, bool) != (key == "search")
            or (key == "variables" and any(not isinstance(v, str | None) for v in item.values()))
        ):
            raise ValueError(f"json: cannot unmarshal field {key}")
    return known | {"prompts": [bind(p) for p in known.get("prompts", [])]}


def pattern(name: str) -> str:
    if ".." in name:
        raise LookupError(f'invalid pattern name: "{name}"')
    if name not in PATTERNS:
        raise LookupError(f"pattern '{name}' not found. Run 'fabric -l' to see available patterns")
    return PATTERNS[name]


def render(name: str, variables: Obj, user_input: str) -> str:
    """Variable values are scanned again for tokens; the user's input is not."""

    def expand(token: re.Match[str]) -> str:
        if token[1].startswith(("plugin:", "ext:")):
            return f"[UNSAFE call {token[1]}]"
        if token[1] != "input" and token[1] not in variables:
            raise LookupError(f"missing required variable: {token[1]}")
        return user_input if token[1] == "input" else variables[token[1]] or ""

    text = f"[UNSAFE file {name}]" if name.startswith(("/", "\\", "~", ".")) else pattern(name)
    if "{{input}}" not in text:
        text = text.removesuffix("\n") + "\n{{input}}"
    text = text.replace("{{input}}", HOLE)
    for _ in range(50):
        text, found = TOKEN.subn(expand, text)
        if not found or text.count("{{") > 1000:
            break
    return "[UNSAFE endless expansion]" if found else text.replace(HOLE, user_input)


def compose(prompt: Obj, language: str) -> str:
    name, context, strategy = (
        prompt.get(k + "name", "") for k in ("pattern", "context", "strategy")
    )
    body = prompt.get("userinput", "")
    setting = f"[UNSAFE file {context}]" if ".." in context else CONTEXTS.get(context, "")
    if context and not setting:
        raise LookupError(f"could not find context {context}: no such file or directory")
    try:
        body = render(name, prompt.get("variables", {}), body) if name else body
    except LookupError as why:
        raise LookupError(f"could not get pattern {name}: {why}") from None
    lead = [s["prompt"] for s in STRATEGIES if s["name"] == strategy]
    if strategy and not lead:
        raise LookupError(f"could not load strategy {strategy}: strategy {strategy} not found.")
    tail = "" if language in ("", "en") else f"(answer in {language})"
    if not (text := "\n".join(p.strip() for p in [*lead, setting, body, tail] if p.strip())):
        raise LookupError("empty response")
    return text


def events(prompt: Obj, language: str, release: int) -> Iterator[Obj]:
    model, vendor = prompt.get("model") or "echo", prompt.get("vendor") or "Standin"
    error = {"type": "error", "format": "plain"}
    if model.lower() not in MODELS or vendor.lower() != "standin":
        named = prompt.get("model") and prompt.get("vendor")
        yield error | {
            "content": f"Error: model {model} not available for vendor {vendor}"
            if named
            else f"Error:  Requested Model = {model}\n\ncould not find vendor"
        }
        return
    try:
        text = compose(prompt, language)
    except LookupError as why:
        if not 367 <= release < 466:  # those releases swallow the error
            yield error | {"content": f"Error: {why}"}
        return
    step = -(-len(text) // 4)
    pieces = [text] if release < 367 else [text[i : i + step] for i in range(0, len(text), step)]
    for index, piece in enumerate(pieces):
        if index == len(pieces) // 2 and model.lower() != "echo":
            if model.lower() == "echo-drop":
                raise ConnectionAbortedError
            if model.lower() == "echo-fail" and not 367 <= release < 466:
                yield error | {"content": "Error: the vendor gave up"}
            return
        yield {
            "type": "content",
            "format": "mermaid" if piece.startswith(DIAGRAMS) else "markdown",
            "content": piece,
        }
    if release >= 367:  # as with OpenAI-compatible vendors: usage, then one more newline
        n = len(text.split())
        yield {
            "type": "usage",
            "usage": {"input_tokens": n, "output_tokens": n, "total_tokens": 2 * n},
        }
        yield {"type": "content", "format": "markdown", "content": "\n"}


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    opts: argparse.Namespace

    def head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, status: int, value: Any, kind: str = "application/json") -> None:
        data = value if isinstance(value, bytes) else encode(value)
        self.head(
            status, {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(data))}
        )
        self.wfile.write(data)

    def chat(self, request: Obj) -> None:
        headers = {
            "Content-Type": "text/readystream",
            "Cache-Control": "no-cache",
            "Transfer-Encoding": "chunked",
        }

        def send(event: Obj) -> None:
            data = b"data: " + encode(event) + b"\n\n"
            cut = next((i + 1 for i, byte in enumerate(data) if byte >= 0xC0), len(data) // 2)
            time.sleep(self.opts.chunk_delay / 2)
            if headers:  # headers leave with the first event, not before
                self.head(200, headers)
                headers.clear()
            self.wfile.write(b"%x\r\n%b\r\n" % (cut, data[:cut]))  # ends inside a character
            time.sleep(self.opts.chunk_delay / 2)
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data) - cut, data[cut:]))

        for prompt in request["prompts"]:
            for event in events(prompt, request.get("language", ""), self.opts.release):
                send(event)
            send({"type": "complete", "format": "plain"})
        if headers:
            self.head(200, headers)
        self.wfile.write(b"0\r\n\r\n")

    def route(self, raw: str) -> None:
        url, key = urlsplit(self.path), self.headers.get("X-API-Key")
        if self.opts.api_key and key != self.opts.api_key:
            return self.reply(401, {"error": "Wrong API Key" if key else "Missing API Key"})
        stores: dict[str, dict[str, str]] = {
            "patterns": PATTERNS,
            "contexts": CONTEXTS,
            "sessions": {},
        }
        match [self.command, *unquote(url.path).split("/")[1:]]:
            case ["POST", "chat"]:
                self.chat(bind(json.loads(raw)))
            case ["POST", "patterns", name, "apply"]:
                body = bind(json.loads(raw))
                variables = dict(reversed(parse_qsl(url.query, True))) | body.get("variables", {})
                text = render(name, variables, body.get("input", ""))
                self.reply(200, {"Name": name, "Description": "", "Pattern": text})
            case ["GET", "models", "names"]:
                self.reply(200, {"models": MODELS, "vendors": {"Standin": MODELS}})
            case ["GET", store, "names"] if store in stores:
                self.reply(200, sorted(stores[store]) or None)
            case ["GET", store, "exists", name] if store in stores:
                self.reply(200, name in stores[store])
            case ["GET", "patterns", name]:
                self.reply(200, {"Name": name, "Description": "", "Pattern": pattern(name)})
            case ["GET", "contexts", name] if name in CONTEXTS:
                self.reply(200, {"Name": name, "Content": CONTEXTS[name]})
            case ["GET", "contexts", name]:
                self.reply(500, f"could not load {name}: no such file or directory")
            case ["GET", "sessions", name]:
                self.reply(200, {"Name": name, "Messages": None})
            case ["GET", "strategies"]:
                self.reply(200, STRATEGIES)
            case ["GET", "config"]:
                keys = {
                    k: v if self.opts.release < 431 else v[-4:].rjust(len(v), "*")
                    for k, v in KEYS.items()
                }
                self.reply(
                    200, keys | {"lmstudio": "", "ollama": "http://user:FAKEpass@ollama.invalid"}
                )
            case _:
                self.reply(404, b"404 page not found", "text/plain")

    def serve(self) -> None:
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        if self.opts.record:
            entry = {
                "method": self.command,
                "path": self.path,
                "body": raw,
                "headers": {k.lower(): v for k, v in self.headers.items()},
            }
            with RECORD_LOCK, open(self.opts.record, "a", encoding="utf-8") as out:
                out.write(json.dumps(entry) + "\n")
        try:
            self.route(raw)
        except LookupError as why:
            self.reply(500, str(why))
        except (TypeError, ValueError) as why:
            self.reply(
                400,
                {"error": ("invalid request format: " if self.path == "/chat" else "") + str(why)},
            )
        except ConnectionError:
            self.close_connection = True

    do_GET = do_POST = do_PUT = do_DELETE = serve


if __name__ == "__main__":
    cli = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    cli.add_argument(
        "--port", type=int, default=0, help="port on 127.0.0.1 (default: any free one)"
    )
    cli.add_argument("--api-key", help="require this X-API-Key")
    cli.add_argument(
        "--record", metavar="FILE", help="append each request (headers too) as a JSON line"
    )
    cli.add_argument("--chunk-delay", type=float, default=0.01, metavar="SECONDS", help="per event")
    cli.add_argument(
        "--release", type=int, default=470, metavar="N", help="act as v1.4.N (366, 465, 470)"
    )
    Handler.opts = cli.parse_args()
    ThreadingHTTPServer.request_queue_size = 256
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    server = ThreadingHTTPServer(("127.0.0.1", Handler.opts.port), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
