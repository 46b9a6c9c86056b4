"""Runs vlm-serve on loopback, and talks to it."""

import base64
import http.client
import io
import json
import re
import threading
from dataclasses import dataclass
from email.message import Message

import openai
from cli.harness import PATIENCE_S, Command, picture, wait_until
from prometheus_client.parser import text_string_to_metric_families

CHAT = "/v1/chat/completions"
TEXT = "/v1/completions"
HELLO = [{"role": "user", "content": "Hi"}]
ENDLESS = {"messages": HELLO, "max_tokens": -1}


def png(seed: int) -> bytes:
    file = io.BytesIO()
    picture(seed).save(file, "PNG")
    return file.getvalue()


def data_uri(content: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(content).decode()


def about(url: str, question: str = "Hi", **image) -> list[dict]:
    part = {"type": "image_url", "image_url": {"url": url, **image}}
    return [{"role": "user", "content": [part, {"type": "text", "text": question}]}]


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes

    def json(self) -> dict:
        assert self.status == 200, self.body
        return json.loads(self.body)

    def text(self) -> str:
        return self.json()["choices"][0]["message"]["content"]

    def error(self, status: int = 400) -> str:
        assert (self.status, self.headers["Content-Type"]) == (status, "application/json"), (
            self.body
        )
        return json.loads(self.body)["error"]["message"]


class Server:
    def __init__(self, command: Command):
        self.process = command("--port", 0).start()
        self.log = ""
        while not (found := re.search(r" at (http://(.*):(\d+))\n", self.log)):
            line = self.process.stderr.readline().decode()
            assert line, self.log
            self.log += line
        self.url, self.host, self.port = found[1], found[2], int(found[3])
        self.reader = threading.Thread(target=self._read_log, daemon=True)
        self.reader.start()

    def _read_log(self) -> None:
        self.log += self.process.stderr.read().decode()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_) -> None:
        self.process.terminate()
        self.finish()

    def finish(self) -> None:
        try:
            status = self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()
        self.reader.join()
        assert (status, self.process.stdout.read()) == (0, b""), self.log

    def client(self, key: str = "unused") -> openai.OpenAI:
        direct = openai.DefaultHttpxClient(trust_env=False)
        return openai.OpenAI(
            base_url=f"{self.url}/v1", api_key=key, max_retries=0, http_client=direct
        )

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(self.host, self.port, timeout=PATIENCE_S)

    def send(self, path, body=None, method=None, **headers) -> http.client.HTTPConnection:
        """Leaves the response unread."""
        connection = self.connect()
        connection.request(
            method or ("GET" if body is None else "POST"),
            path,
            json.dumps(body) if isinstance(body, dict) else body,
            {name.replace("_", "-"): value for name, value in headers.items()},
        )
        return connection

    def request(self, *arguments, **headers) -> Reply:
        return receive(self.send(*arguments, **headers))

    def chat(self, messages=HELLO, **fields) -> Reply:
        return self.request(CHAT, {"messages": messages, **fields})

    def metric(self, name: str, **labels: str) -> float:
        families = text_string_to_metric_families(self.request("/metrics").body.decode())
        samples = (sample for family in families for sample in family.samples)
        return sum(s.value for s in samples if (s.name, s.labels) == (f"vlm_{name}", labels))

    def wait_for(self, running: int, waiting: int = 0) -> None:
        wanted = {"requests_running": running, "requests_waiting": waiting}
        wait_until(lambda: all(self.metric(name) == count for name, count in wanted.items()))


def receive(connection: http.client.HTTPConnection) -> Reply:
    response = connection.getresponse()
    reply = Reply(response.status, response.headers, response.read())
    connection.close()
    return reply
