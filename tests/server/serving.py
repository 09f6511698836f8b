"""A real server on a thread of the test process, and callers of it."""

import threading
from uuid import uuid4

import httpx

from ebbtide.core.ops import tokens
from ebbtide.server import app, process
from tests.support.installation import eventually


class Served:
    def __init__(self, installation, client=None, hosts=()):
        self.installation = installation
        self.app = app.build(client or installation.client, hosts)
        self._listener = process.listen("127.0.0.1", 0)
        self.address = self._listener.getsockname()
        self.url = f"http://127.0.0.1:{self.address[1]}"
        self.http = httpx.Client(base_url=self.url, timeout=90, trust_env=False)
        self._server = process.server(self.app)
        self._thread = threading.Thread(target=self._server.run, args=([self._listener],), daemon=True)

    def __enter__(self):
        self._thread.start()
        eventually(lambda: self._server.started)
        return self

    def __exit__(self, *_):
        self.http.close()
        self._server.should_exit = True
        self._thread.join()

    def caller(self, role, scope=None, patterns=None, name=None):
        scope = scope or f"scope-{uuid4().hex[:8]}"
        name = name or f"{role}-{uuid4().hex[:8]}"
        _, secret = tokens.create(self.installation.rt, name, role, patterns or [scope])
        return Caller(self, name, secret, scope)


class Caller:
    """`memory` is its scope through the Python client, for setting up and for checking."""

    def __init__(self, served, name, token, scope):
        self.name, self.token, self.scope, self._http = name, token, scope, served.http
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self.memory = served.installation.client.scope(scope)

    def send(self, verb, **body):
        if not verb.startswith(
            ("retraction", "retract_everywhere", "scopes", "locate", "whoami", "maintain_all")
        ):
            body.setdefault("scope", self.scope)
        return self._http.post(f"/v1/{verb}", json=body, headers=self.headers)

    def __call__(self, verb, **body):
        response = self.send(verb, **body)
        assert response.status_code == 200, response.text
        return response.json()

    def refusal(self, verb, **body):
        response = self.send(verb, **body)
        return response.status_code, response.json().get("code")

    def pages(self, verb, **body):
        page = self(verb, **body)
        yield page["items"]
        while page["next"]:
            page = self(verb, **body, after=page["next"])
            yield page["items"]
