"""A loopback stand-in for W&B's server, with just enough of its GraphQL API and file store."""

import contextlib
import gzip
import http.server
import json
import re
import time
from urllib.parse import quote, unquote

from tests.helpers import serving

ENTITY = "team"


class Wandb:
    """What the server has been sent, and its answer to each operation."""

    def __init__(self):
        self.address, self.failing = "", False
        self.refusals = {}  # the status for requests whose path or body holds some text
        self.silent_on = ""  # and the text of those that get no answer
        self.calls, self.files, self.rows, self.exits, self.summary = [], {}, [], [], {}

    def asked(self, operation):
        return [variables for name, variables in self.calls if name == operation]

    def stored(self, name):
        return f"{self.address}/store/{quote(name)}"

    def answer(self, name, given):
        self.calls.append((name, given))
        data, artifact = given.get("input") or given, given.get("artifactID")
        project = {"id": "p", "internalId": "p", "name": given.get("project") or "perceptlab"}
        project["entity"] = {"id": "e", "name": ENTITY}
        match name:
            case "Viewer" | "GetViewer" | "GetDefaultEntity":
                viewer = {
                    "id": "u",
                    "entity": ENTITY,
                    "username": "me",
                    "name": "me",
                    "admin": False,
                }
                return {"viewer": viewer | {"flags": "{}", "teams": {"edges": []}}}
            case "ServerFeaturesQuery":
                return {"serverInfo": {"features": []}}
            case "UpsertBucket":
                bucket = {"id": "b", "name": given["name"], "project": project}
                return {"upsertBucket": {"bucket": bucket, "inserted": True}}
            case "CreateRunFiles":
                files = [{"name": n, "uploadUrl": self.stored(n)} for n in given["files"]]
                return {"createRunFiles": {"runID": "b", "uploadHeaders": [], "files": files}}
            case "CreateArtifact":
                made = {"id": data["artifactCollectionName"], "state": "PENDING"}
                return {"createArtifact": {"artifact": made | {"artifactSequence": {}}}}
            case "CreateArtifactManifest":
                file = {"id": "f", "uploadUrl": self.stored(f"{artifact}/manifest")}
                return {"createArtifactManifest": {"artifactManifest": {"id": "m", "file": file}}}
            case "CreateArtifactFiles":
                nodes = [
                    {
                        "uploadUrl": self.stored(f"{file['artifactID']}/{file['name']}"),
                        "artifact": {"id": file["artifactID"]},
                    }
                    for file in data["artifactFiles"]
                ]
                return {"createArtifactFiles": {"files": {"edges": [{"node": n} for n in nodes]}}}
            case "CommitArtifact":
                return {"commitArtifact": {"artifact": {"id": artifact, "digest": "d"}}}
            case "ArtifactMembershipByName":
                found = self._membership(given["name"].split(":")[0], project)
                return {"project": {"artifactCollectionMembership": found}}
            case "FetchArtifactManifest":
                file = {"directUrl": self.stored(f"{given['id']}/manifest")}
                return {"artifact": {"currentManifest": {"file": file}}}
            case "UseArtifact":
                return {"useArtifact": {"artifact": {"id": data["artifactID"]}}}
            case "UpsertView2":
                return {"upsertView": {"view": {"id": "v", "name": given["name"]}}}
        return dict.fromkeys(("project", "model", "entity"))

    def _membership(self, name, project):
        if f"{name}/manifest" not in self.files:
            return None
        collection = {"__typename": "ArtifactSequence", "name": name, "project": project}
        both = {"id": name, "versionIndex": 0, "createdAt": "2027-01-01T00:00:00"}
        artifact = {
            **dict.fromkeys(("description", "metadata", "historyStep", "commitHash", "updatedAt")),
            **{"ttlDurationSeconds": -2, "ttlIsInherited": False, "tags": [], "state": "COMMITTED"},
            **{"size": 1, "fileCount": 1, "digest": name, "artifactType": {"name": "model"}},
            **{"__typename": "Artifact", "artifactSequence": collection, **both},
        }
        kind = {"__typename": "ArtifactCollectionMembership", "aliases": []}
        return {**kind, **both, "artifactCollection": collection, "artifact": artifact}


class Handler(http.server.BaseHTTPRequestHandler):
    def __init__(self, *arguments, wandb):
        self.wandb = wandb
        super().__init__(*arguments)

    def do_POST(self):
        request = json.loads(self._body())
        if status := self._refusal(str(request)):
            return self.send_error(status)
        if self.path.endswith("file_stream"):
            history = request.get("files", {}).get("wandb-history.jsonl", {})
            self.wandb.rows += map(json.loads, history.get("content", []))
            for line in request.get("files", {}).get("wandb-summary.json", {}).get("content", []):
                self.wandb.summary = json.loads(line)
            self.wandb.exits += [request["exitcode"]] if "exitcode" in request else []
            return self._send(b"{}")
        name = re.search(r"(?:query|mutation)\s+(\w+)", request["query"])[1]
        data = self.wandb.answer(name, request.get("variables") or {})
        self._send(json.dumps({"data": data}).encode())

    def do_PUT(self):
        body = self._body()
        if status := self._refusal():
            return self.send_error(status)
        self.wandb.files[unquote(self.path.removeprefix("/store/"))] = body
        self._send(b"")

    def do_GET(self):
        name = unquote(self.path.removeprefix("/store/"))
        if self.path.startswith("/artifactsV2/"):  # .../ARTIFACT/DIGEST/FILE
            name = "/".join(name.split("/")[-3::2])
        self._send(self.wandb.files[name])

    def log_message(self, *_):
        pass

    def _refusal(self, body=""):
        if self.wandb.silent_on and self.wandb.silent_on in self.path + body:
            time.sleep(60)
        found = (status for text, status in self.wandb.refusals.items() if text in self.path + body)
        return 503 if self.wandb.failing else next(found, None)

    def _body(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body

    def _send(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextlib.contextmanager
def logged_in(monkeypatch):
    """A server that every W&B call within the block goes to."""
    wandb = Wandb()
    with serving(Handler, wandb=wandb) as wandb.address, monkeypatch.context() as patch:
        patch.setenv("WANDB_BASE_URL", wandb.address)
        patch.setenv("WANDB_API_KEY", "0" * 40)
        yield wandb
