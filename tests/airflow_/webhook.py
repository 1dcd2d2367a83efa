"""A webhook on loopback that keeps what it is sent."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

SIGNED_PATH = "/secret-path?api-version=1&sp=%2Ftriggers%2Frun&sig=s3cret%2Bsig%3D"


@dataclass
class Post:
    path: str
    headers: Message
    body: bytes

    @property
    def alert(self):
        return json.loads(self.body)


@contextmanager
def running_webhook(status_for):
    """Its address, and the posts that it got. `status_for` decides the answer to each."""
    posts = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            post = Post(self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"])))
            posts.append(post)
            self.send_response(status_for(post))
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", posts
        finally:
            server.shutdown()
