"""A stand-in for Cloud Storage on loopback: the part of its JSON API that gcsfs and tensorstore use here.

PyPI's gcp-storage-emulator has no generation preconditions, which leases and tensorstore rest on.
"""

import contextlib
import http.server
import itertools
import json
import threading
import urllib.parse

NAME = "bucket"


def environment(address):
    """Points both clients at `address`, with dummy credentials, so that neither asks a metadata host for any."""
    return {
        "STORAGE_EMULATOR_HOST": f"http://{address}",
        "TENSORSTORE_GCS_HTTP_URL": f"http://{address}",
        "TENSORSTORE_GCS_HTTP_VERSION": "1.1",
        "FSSPEC_GS_TOKEN": "anon",
        "FSSPEC_GCS_TOKEN": "anon",
        "GOOGLE_AUTH_TOKEN_FOR_TESTING": "dummy",
        "GCSFS_NO_TELEMETRY": "true",
        "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
        "NO_GCE_CHECK": "true",
        **dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"), address),
        "no_proxy": "127.0.0.1",
    }


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects = {}  # name: (generation, content)
        self.failing = lambda method, name, query: None  # the status with which to fail a request, if any
        self.lock, self._generations = threading.Lock(), itertools.count(1)
        self.environment = environment(f"127.0.0.1:{self.server_port}")

    def put(self, name, content):
        self.objects[name] = next(self._generations), content

    def describe(self, name):
        generation, content = self.objects[name]
        facts = {"generation": generation, "metageneration": 1, "size": len(content), "name": name, "bucket": NAME}
        return {key: str(value) for key, value in facts.items()} | {"updated": "2026-01-01T00:00:00.000Z"}

    def listing(self, prefix, delimiter):
        rests = sorted(name.removeprefix(prefix) for name in self.objects if name.startswith(prefix))
        folders = {rest: prefix + rest.split("/")[0] + "/" for rest in rests if delimiter and "/" in rest}
        items = [self.describe(prefix + rest) for rest in rests if rest not in folders]
        return {"kind": "storage#objects", "items": items, "prefixes": sorted(set(folders.values()))}

    def handle_error(self, *_):
        """A client that is killed drops its connections."""


@contextlib.contextmanager
def serving():
    with Server() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def answer(self):
        size = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(size)) < size:
            return
        with self.server.lock:
            status, content, headers = self.act(body)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = answer

    def act(self, body):
        url, store = urllib.parse.urlsplit(self.path), self.server
        query, (_, known, name) = dict(urllib.parse.parse_qsl(url.query)), url.path.partition(f"/b/{NAME}/o")
        name = query.get("name", urllib.parse.unquote(name[1:]))
        if not known:
            return 404, {"error": {"message": "The specified bucket does not exist."}}, {}
        if query.get("uploadType") == "multipart":
            _, about, media, _ = body.split(b"--" + self.headers.get_param("boundary").encode())
            name, body = json.loads(about.partition(b"\n\n")[2])["name"], media.partition(b"\n\n")[2][:-1]
        if status := store.failing(self.command, name, query):
            return status, {"error": {"message": "The service is unavailable."}}, {}
        if not name:
            return 200, store.listing(query.get("prefix", ""), query.get("delimiter")), {}
        generation, content = store.objects.get(name, (0, None))
        if content is None and self.command != "POST":
            return 404, {"error": {"message": "No such object."}}, {}
        if int(query.get("ifGenerationMatch", generation)) != generation:
            return 412, {"error": {"message": "Precondition failed."}}, {}
        if self.command == "DELETE":
            del store.objects[name]
            return 204, b"", {}
        if self.command == "POST":
            store.put(name, body)
        if query.get("alt") != "media":
            return 200, store.describe(name), {}
        headers = {"x-goog-generation": generation, "x-goog-metageneration": 1}
        if "Range" not in self.headers:
            return 200, content, headers
        start, stop = self.headers["Range"].removeprefix("bytes=").split("-")
        part = content[int(start) : int(stop or len(content)) + 1]
        return 206, part, headers | {"Content-Range": f"bytes {start}-{int(start) + len(part) - 1}/{len(content)}"}

    def log_message(self, *_):
        pass
