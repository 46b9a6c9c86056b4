"""Loopback servers that stand in for a web site and for Hugging Face."""

import hashlib
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

REPOSITORY = "owner/tiny"


@dataclass(frozen=True)
class Request:
    path: str
    offset: int
    authorization: str | None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        offset = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        request = Request(unquote(self.path), offset, self.headers["Authorization"])
        self.server.requests.append(request)
        try:
            self.server.answer(request, self)
        except ConnectionError:
            self.close_connection = True

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class FileServer(Server):
    """Serves `files` by path, and `redirects`."""

    def __init__(self):
        super().__init__()
        self.files = {}
        self.redirects = {}
        self.honours_ranges = True
        self.most_bytes = None  # of a body, after which the connection breaks
        self.released = threading.Event()  # While it is clear, such a connection hangs instead.
        self.released.set()

    def answer(self, request, handler):
        if request.path in self.redirects:
            return handler.reply(302, Location=self.redirects[request.path])
        if request.path not in self.files:
            return handler.reply(404, b"no such file")
        whole = self.files[request.path]
        start = request.offset if self.honours_ranges else 0
        body = whole[start:]
        span = {"Content_Range": f"bytes {start}-{len(whole) - 1}/{len(whole)}"} if start else {}
        sent = body[: self.most_bytes]
        handler.reply(206 if start else 200, sent, Content_Length=len(body), **span)
        if len(sent) < len(body):
            self.released.wait()


class Hub(Server):
    """One repository. Like the real one it lists in pages, and sends weights from another host."""

    PAGE_SIZE = 4

    def __init__(self, storage: FileServer):
        super().__init__()
        self.storage = storage
        self.publish({})

    def publish(self, files: dict[str, bytes], commit: str = "1" * 40):
        self.files = files
        self.commit = commit
        self.listing = [{"type": "directory", "path": "onnx", "oid": "0" * 40, "size": 0}]
        for path, content in files.items():
            oid = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
            entry = {"type": "file", "path": path, "size": len(content), "oid": oid}
            if path.endswith((".gguf", ".safetensors")):
                entry["lfs"] = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content)}
                self.storage.files[f"/{entry['lfs']['oid']}"] = content
            self.listing.append(entry)

    def entry(self, path: str) -> dict:
        return next(entry for entry in self.listing if entry["path"] == path)

    def fetched(self) -> set[str]:
        paths = (request.path.partition(f"/resolve/{self.commit}/")[2] for request in self.requests)
        return set(filter(None, paths))

    def answer(self, request, handler):
        api = f"/api/models/{REPOSITORY}"
        tree = f"{api}/tree/{self.commit}?recursive=true"
        path = request.path.removeprefix(f"/{REPOSITORY}/resolve/{self.commit}/")
        if request.path == f"{api}/revision/main":
            handler.reply(200, json.dumps({"sha": self.commit}).encode())
        elif request.path.startswith(tree):
            start = int(request.path.partition("&cursor=")[2] or 0)
            end = start + self.PAGE_SIZE
            more = {"Link": f'<{self.url}{tree}&cursor={end}>; rel="next"'}
            page = json.dumps(self.listing[start:end]).encode()
            handler.reply(200, page, **(more if end < len(self.listing) else {}))
        elif path not in self.files:
            handler.reply(401)
        elif lfs := self.entry(path).get("lfs"):
            handler.reply(302, Location=f"{self.storage.url}/{lfs['oid']}")
        else:
            handler.reply(200, self.files[path])
