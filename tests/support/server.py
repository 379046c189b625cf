"""A web server on loopback that serves a folder, keeps a log, and can be told to misbehave."""

import contextlib
import functools
import http.server
import socket
import threading
import weakref


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.requests = []  # (method, path, headers)
        self.faults = {}  # The end of a path, to a function that answers in the server's place.
        self.connections = weakref.WeakSet()
        handler = functools.partial(_Handler, self, directory=str(folder))
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        return self

    def __exit__(self, *_exception):
        self._server.shutdown()
        self._server.server_close()

    def cut(self):
        """End the connections that are open."""
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def fetched(self, suffix=""):
        return [path for method, path, _headers in self.requests if method == "GET" and path.endswith(suffix)]


class _Handler(http.server.SimpleHTTPRequestHandler):
    def __init__(self, owner, *args, **kwargs):
        self.owner = owner
        super().__init__(*args, **kwargs)

    def send_head(self):
        self.owner.connections.add(self.connection)
        self.owner.requests.append((self.command, self.path, dict(self.headers)))
        for suffix, fault in list(self.owner.faults.items()):
            if self.path.endswith(suffix):
                return fault(self)
        return super().send_head()

    def log_message(self, *_arguments):
        pass


def answer(body, *, status=200, length=None, headers=()):
    """A fault that sends `body`, and claims `length` bytes."""

    def fault(handler):
        handler.send_response(status)
        handler.send_header("Content-Length", str(len(body) if length is None else length))
        for name, value in headers:
            handler.send_header(name, value)
        handler.end_headers()
        if handler.command == "GET":
            handler.wfile.write(body)

    return fault
