"""Measures vlm-serve: against vlm-run, beside llama-server, and under a long mixed load."""

import argparse
import base64
import contextlib
import http.client
import json
import random
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from rivals import PROMPT, run

CHAT = "/v1/chat/completions"
CLIENTS = 8
LOADING_S = 600

Json = dict[str, Any]


class Server:
    def __init__(self, process: subprocess.Popen[bytes], port: int):
        self.process = process
        self.port = port

    def send(self, body: bytes | None, path: str = CHAT) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        method = "GET" if body is None else "POST"
        connection.request(method, path, body, {"Content-Type": "application/json"})
        return connection

    def ask(self, body: bytes | None, path: str = CHAT, status: int = 200) -> bytes:
        with contextlib.closing(self.send(body, path)) as connection:
            response = connection.getresponse()
            content = response.read()
        if response.status != status:
            raise ConnectionError(f"status {response.status}: {content!r}")
        return content

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + LOADING_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(ConnectionError):
                self.ask(None, "/health")
                return
            time.sleep(0.02)
        raise SystemExit(f"{self.process.args!r} did not start")

    def resident_mib(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) / 1024


@contextlib.contextmanager
def serving(*command: object) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [str(word) for word in (*command, "--host", "127.0.0.1", "--port", port)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            server = Server(process, port)
            server.wait_until_ready()
            yield server
        finally:
            process.terminate()


def question(photo: bytes | None, tokens: int, **fields: object) -> bytes:
    content: list[Json] = [{"type": "text", "text": PROMPT}]
    if photo is not None:
        url = "data:image/jpeg;base64," + base64.b64encode(photo).decode()
        content.insert(0, {"type": "image_url", "image_url": {"url": url}})
    settings = {"max_tokens": tokens, "temperature": 0, "ignore_eos": True}
    messages = [{"role": "user", "content": content}]
    return json.dumps({"messages": messages, **settings, **fields}).encode()


def model_flags(args: argparse.Namespace) -> list[object]:
    return [
        "-m",
        args.model,
        "-t",
        args.threads,
        *(["--mmproj", args.mmproj] if args.mmproj else []),
    ]


def time_stream(server: Server, body: bytes, tokens: int) -> tuple[float, float]:
    """Seconds to the first token, and tokens a second after it, as a client sees them."""
    start = time.perf_counter()
    with contextlib.closing(server.send(body)) as connection:
        events = [time.perf_counter() for line in connection.getresponse() if b'"delta"' in line]
    first, last = events[1], events[-1]  # The first event only names the role.
    return first - start, (tokens - 1) / (last - first)


def overhead(args: argparse.Namespace) -> None:
    """One streamed answer at a time, taking turns with vlm-run. Neither side counts loading."""
    flags = [*model_flags(args), *args.flags]
    photo = args.photos[0]
    body = question(photo.read_bytes(), args.tokens, stream=True)
    ask = ["--image", photo, "-p", PROMPT, "-n", args.tokens, "--temp", 0, "--ignore-eos", "--json"]
    figures: dict[str, list[tuple[float, float]]] = {"vlm-run": [], "vlm-serve": []}
    for _ in range(args.rounds):
        timings = json.loads(run(args.vlm / "vlm-run", *flags, *ask).stdout)["timings"]
        first = timings["first_token_s"] - timings["load_s"]
        figures["vlm-run"].append((first, (args.tokens - 1) / timings["decode_s"]))
        with serving(args.vlm / "vlm-serve", *flags) as server:
            figures["vlm-serve"].append(time_stream(server, body, args.tokens))
    for name, rounds in figures.items():
        firsts, rates = zip(*rounds, strict=True)
        print(
            f"{name:10} first token {statistics.median(firsts):.3f} s (best {min(firsts):.3f}), "
            f"{statistics.median(rates):.1f} tok/s (best {max(rates):.1f})"
        )


def throughput(args: argparse.Namespace) -> None:
    """Eight clients share out the photos, each of which is sent once."""
    bodies = [question(photo.read_bytes(), args.tokens) for photo in args.photos]
    program = args.llama_server or args.vlm / "vlm-serve"
    with serving(program, *model_flags(args), "--parallel", CLIENTS, *args.flags) as server:
        server.ask(question(None, 1))
        start = time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as clients:
            usages = [json.loads(reply)["usage"] for reply in clients.map(server.ask, bodies)]
        seconds = time.perf_counter() - start
    prompt = statistics.mean(usage["prompt_tokens"] for usage in usages)
    answer = statistics.mean(usage["completion_tokens"] for usage in usages)
    print(
        f"{program.name}: {60 * len(bodies) / seconds:.2f} requests a minute, "
        f"with {prompt:.0f} tokens in a prompt and {answer:.0f} in an answer"
    )


def endurance(args: argparse.Namespace) -> None:
    """Good requests, bad ones and clients that leave, with the server's memory along the way."""
    photos = [photo.read_bytes() for photo in args.photos]

    def send(server: Server, seed: int) -> None:
        draw = random.Random(seed)
        # Bytes after a picture's end make it new to the cache.
        photo = draw.choice(photos) + draw.randbytes(8)
        stream = draw.random() < 0.5
        body = question(draw.choice([photo, None]), args.tokens, stream=stream)
        match draw.choice(["good", "good", "bad JSON", "bad image", "leaves"]):
            case "good":
                server.ask(body)
            case "bad JSON":
                server.ask(body[: draw.randrange(len(body))], status=400)
            case "bad image":
                server.ask(question(photo[: len(photo) // 2], 1, stream=stream), status=400)
            case "leaves":
                with contextlib.closing(server.send(question(photo, -1, stream=stream))):
                    time.sleep(draw.uniform(0, 0.05))

    step = args.requests // 10
    with serving(args.vlm / "vlm-serve", *model_flags(args), *args.flags) as server:
        for done in range(step, args.requests + 1, step):
            with ThreadPoolExecutor(CLIENTS) as clients:
                list(clients.map(lambda seed: send(server, seed), range(done - step, done)))
            server.ask(question(None, 1))
            print(f"{done:6} requests: {server.resident_mib():.1f} MiB resident", flush=True)


def main() -> None:
    works = {work.__name__: work for work in (overhead, throughput, endurance)}
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("work", choices=works)
    add("photos", type=Path, nargs="+")
    add("--model", type=Path, required=True)
    add("--mmproj", type=Path)
    add("--threads", type=int, required=True)
    add("--tokens", type=int, default=128, help="in each answer")
    add("--rounds", type=int, default=5, help="of overhead")
    add("--requests", type=int, default=2000, help="of endurance")
    add("--llama-server", type=Path, help="measures this program's throughput in place of ours")
    add("--flags", type=str.split, default=[], help="more for the programs, as --flags='-c 4096'")
    add("--vlm", type=Path, default=Path(__file__).parents[1] / "build" / "bin", metavar="FOLDER")
    args = parser.parse_args()
    works[args.work](args)


if __name__ == "__main__":
    main()
