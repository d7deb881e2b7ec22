"""A small Hub on loopback, with as much of the protocol as the real client needs to push and load."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}  # id -> {path: bytes}
        self.private = set()  # as on the Hub, a repository is public unless it was made private
        self.files = {}  # plain downloads, under /files/
        self.refused = set()  # repositories whose commits fail
        self.history = {}  # commit -> {path: bytes}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def revision(self, repo):
        commit = digest(repr(sorted(self.repos[repo].items())).encode())
        self.history[commit] = dict(self.repos[repo])
        return commit


def digest(content):
    return hashlib.sha1(content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, body, status=200, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content_Length": len(content)}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def entries(self, repo, revision=None):
        files = (self.server.history[revision] if revision else self.server.repos[repo]).items()
        return [{"type": "file", "path": name, "size": len(content), "oid": digest(content)} for name, content in files]

    def do_POST(self):
        hub, path = self.server, urlsplit(self.path).path
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if path == "/api/validate-yaml":
            return self.reply({})
        if match := re.fullmatch(r"/api/\w+/([^/]+/[^/]+)/paths-info/.*", path):
            return self.reply([entry for entry in self.entries(match[1]) if entry["path"] in unquote(body.decode())])
        if self.headers.get("Authorization") != "Bearer hf_test":
            return self.reply({"error": "Invalid credentials"}, 401)
        if path == "/api/repos/create":
            request = json.loads(body)
            repo = f"{request.get('organization') or 'owner'}/{request['name']}"
            if repo in hub.repos:
                return self.reply({"error": "You already created this repo", "url": f"{hub.url}/{repo}"}, 409)
            hub.repos[repo] = {}
            if request.get("private") or request.get("visibility") == "private":
                hub.private.add(repo)
            return self.reply({"url": f"{hub.url}/{repo}"})
        repo, action = re.fullmatch(r"/api/models/([^/]+/[^/]+)/(\w+)/.*", path).groups()
        if action == "preupload":
            files = json.loads(body)["files"]
            return self.reply(
                {"files": [{"path": one["path"], "uploadMode": "regular", "shouldIgnore": False} for one in files]}
            )
        if repo in hub.refused:
            return self.reply({"error": "Storage is full"}, 403)
        for item in map(json.loads, body.splitlines()):
            if item["key"] == "file":
                hub.repos[repo][item["value"]["path"]] = base64.b64decode(item["value"]["content"])
            elif item["key"] == "deletedFile":
                del hub.repos[repo][item["value"]["path"]]
        return self.reply(
            {"commitUrl": f"{hub.url}/{repo}/commit/{hub.revision(repo)}", "commitOid": hub.revision(repo)}
        )

    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        if (content := hub.files.get(path.removeprefix("/files/"))) is not None:
            return self.reply(content, ETag=digest(content))
        match = re.fullmatch(r"(?:/api/models|/api/datasets|/datasets)?/([^/]+/[^/]+)(?:/(\w+)/([^/]+)/?(.*))?", path)
        if not match or match[1] not in hub.repos:
            return self.reply({"error": "Not found"}, 404, X_Error_Code="RepoNotFound")
        repo, action, asked, name = match.groups()
        revision = asked if asked in hub.history else hub.revision(repo)
        files = hub.history[revision]
        if action in (None, "revision"):
            return self.reply({"id": repo, "sha": revision, "siblings": [{"rfilename": name} for name in files]})
        if action == "tree" and not name:
            return self.reply(self.entries(repo, revision))
        if name not in files:
            return self.reply({"error": "Not found"}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=revision)
        return self.reply(files[name], ETag=digest(files[name]), X_Repo_Commit=revision)

    do_HEAD = do_GET  # noqa: N815
