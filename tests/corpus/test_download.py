import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from zipfile import ZipFile

import pooch
import pytest

from laso.corpus import download


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a stand-in for the corpus on loopback."""
    with ZipFile(tmp_path / "corpus.zip", "w") as archive:
        archive.writestr("conll2000/train.txt", "to train\n")
        archive.writestr("conll2000/test.txt", "to test\n")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    digest = hashlib.sha256((tmp_path / "corpus.zip").read_bytes()).hexdigest()
    monkeypatch.setattr(download, "URL", f"http://127.0.0.1:{server.server_port}/corpus.zip")
    monkeypatch.setattr(download, "SHA256", digest)
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.delenv("LASO_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    stop(server)


def stop(server):
    server.shutdown()
    server.server_close()


def test_one_download_serves_both_parts(server):
    assert download.conll2000("train").read_text() == "to train\n"
    stop(server)
    assert download.conll2000("test").read_text() == "to test\n"


def test_laso_data_comes_first(server, tmp_path, monkeypatch):
    (tmp_path / "conll2000").mkdir()
    (tmp_path / "conll2000" / "train.txt").write_text("mine")
    monkeypatch.setenv("LASO_DATA", str(tmp_path))
    assert download.conll2000("train").read_text() == "mine"


def test_a_wrong_checksum_is_refused(server, monkeypatch):
    monkeypatch.setattr(download, "SHA256", "0" * 64)
    with pytest.raises(ValueError, match="checksum"):
        download.conll2000("train")


def test_offline_it_says_what_to_do(server):
    stop(server)
    with pytest.raises(ValueError, match="unzip it, and set LASO_DATA"):
        download.conll2000("train")
