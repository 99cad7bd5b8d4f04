"""Only whole files reach the cache, whatever a server answers."""

import hashlib
import http.server
import io
import json
import pickle
import zipfile
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants

from perceptlab.downloads import download, download_zip
from perceptlab.errors import UserError
from perceptlab.networks.weights import WEIGHTS, Pretrained, find_weights
from tests.helpers import serving


def saved(**options):
    torch.save({"weight": torch.arange(999.0)}, file := io.BytesIO(), **options)
    return file.getvalue()


def zipped(text):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", text)
    return file.getvalue()


WHOLE = saved()


class Site(http.server.BaseHTTPRequestHandler):
    """Gives each path its status, body and headers, and like Zenodo refuses unnamed clients."""

    def __init__(self, *arguments, replies):
        self.replies = replies
        super().__init__(*arguments)

    def do_GET(self):
        if "perceptlab" not in self.headers["User-Agent"]:
            return self.send_error(403)
        status, body, headers = self.replies.get(self.path, (404, b"", {}))
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def site(monkeypatch, tmp_path):
    replies = {}
    monkeypatch.setenv("PERCEPTLAB_CACHE", str(tmp_path / "cache"))
    with serving(Site, replies=replies) as address:
        for suffix in ("pt", "pkl"):
            monkeypatch.setitem(WEIGHTS, suffix, Pretrained(f"{address}/net.{suffix}", "MIT"))
        yield address, replies


@pytest.mark.parametrize(
    "reply",
    [
        *((status, b"", {}) for status in (200, 202, 204, 304, 503)),
        (202, WHOLE, {}),
        (206, WHOLE[:99], {}),
        (200, WHOLE[:99], {"Content-Length": len(WHOLE)}),
        (200, b"63\r\n" + WHOLE[:99] + b"\r\n", {"Transfer-Encoding": "chunked"}),
        (200, b"\xef\xbb\xbf\n<!DOCTYPE html><p>Quota exceeded", {}),
        (200, b'<?xml version="1.0"?><Error/>', {}),
        (200, b'{"message": "Try later"}', {}),
    ],
    ids=lambda reply: f"{reply[0]}-{len(reply[1])}",
)
def test_only_a_whole_reply_is_kept(reply, site):
    address, replies = site
    replies["/file"] = reply
    with pytest.raises(UserError, match=f"{address}/file"):
        download(f"{address}/file", Path("file"))
    replies |= {"/file": (302, b"", {"Location": "/moved"}), "/moved": (200, WHOLE, {})}
    assert download(f"{address}/file", Path("file")).read_bytes() == WHOLE


FILES = {
    "zip": ("pt", WHOLE),
    "legacy": ("pt", saved(_use_new_zipfile_serialization=False)),
    "pickle": ("pkl", pickle.dumps({"weight": list(range(999))}, protocol=3)),
}


@pytest.mark.parametrize("kind", FILES)
def test_weights_without_a_checksum_must_read_to_their_end(kind, site):
    (name, whole), (_, replies) = FILES[kind], site
    for body in (whole[:-40], b"Not now. Try later."):
        replies[f"/net.{name}"] = 200, body, {}
        with pytest.raises(UserError, match="a part of the file"):
            find_weights(name)
    replies[f"/net.{name}"] = 200, whole, {}
    assert find_weights(name).read_bytes() == whole
    replies.clear()
    assert find_weights(name).read_bytes() == whole


@pytest.mark.parametrize("content", [b"", b"Accepted", b'{"status": 202}'])
def test_a_cached_excuse_is_replaced(content, site):
    site[1]["/net.pt"] = 200, WHOLE, {}
    Path("cache/weights").mkdir(parents=True)
    Path("cache/weights/pt.pt").write_bytes(content)
    assert find_weights("pt").read_bytes() == WHOLE


def test_a_checksum_binds_the_download_and_not_the_users_own_file(site, monkeypatch, tmp_path):
    address, replies = site
    entry = Pretrained(f"{address}/net.pt", "MIT", hashlib.sha256(WHOLE).hexdigest())
    monkeypatch.setitem(WEIGHTS, "pt", entry)
    replies["/net.pt"] = 200, FILES["legacy"][1], {}
    with pytest.raises(UserError, match="published checksum"):
        find_weights("pt")
    replies["/net.pt"] = 200, WHOLE, {}
    assert find_weights("pt").read_bytes() == WHOLE
    Path("net.pt").write_bytes(FILES["legacy"][1])
    monkeypatch.setenv("PERCEPTLAB_WEIGHTS", str(tmp_path))
    assert find_weights("pt") == tmp_path / "net.pt"


def test_the_hubs_cache_keeps_no_wrong_or_empty_file(site, monkeypatch, tmp_path):
    address, replies = site
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{filename}")
    entry = Pretrained("owner/model/net.pt", "MIT", hashlib.sha256(WHOLE).hexdigest())
    monkeypatch.setitem(WEIGHTS, "pt", entry)
    headers = {"ETag": "1", "X-Repo-Commit": "a" * 40, "Content-Length": len(WHOLE)}
    replies["/net.pt"] = 200, WHOLE[::-1], headers
    with pytest.raises(UserError, match="known checksum"):
        find_weights("pt")
    replies["/net.pt"] = 200, WHOLE, headers
    find_weights("pt").write_bytes(b"")
    assert find_weights("pt").read_bytes() == WHOLE


def test_empty_data_in_the_cache_is_fetched_again(site):
    address, replies = site
    replies["/a.zip"] = 200, zipped("right"), {}
    for folder in ("set", ".parts-set"):
        Path(folder).mkdir()
    Path(".parts-set/0").touch()
    assert (download_zip([f"{address}/a.zip"], Path("set")) / "a.txt").read_text() == "right"


def test_a_zenodo_file_must_have_the_checksum_in_its_record(site):
    address, replies = site
    right, file = zipped("right"), "/record/7/files/set.zip?download=1"
    listed = {"key": "set.zip", "checksum": f"md5:{hashlib.md5(right).hexdigest()}"}
    replies["/api/records/7"] = 200, json.dumps({"files": [listed]}).encode(), {}
    replies[file] = 200, zipped("wrong"), {}
    with pytest.raises(UserError, match="published checksum"):
        download_zip([address + file], Path("set"))
    replies[file] = 200, right, {}
    assert (download_zip([address + file], Path("set")) / "a.txt").read_text() == "right"
    del replies["/api/records/7"]
    assert (download_zip([address + file], Path("other")) / "a.txt").read_text() == "right"
