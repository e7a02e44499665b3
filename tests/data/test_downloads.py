"""Downloads, against a server on loopback."""

import gzip
import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from projbench import InputError
from projbench.data import har, images, reuters


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("PROJBENCH_DATA", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = httpd.files.get(self.path[1:])
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            self.wfile.write(httpd.damage(body or b""))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.damage = {}, lambda body: body
        httpd.url = f"http://127.0.0.1:{httpd.server_port}/"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


@pytest.fixture
def image_set(server, monkeypatch):
    shapes = {name: (3, *shape[1:]) for name, shape in images._FILES.items()}
    monkeypatch.setattr(images, "_FILES", shapes)
    hashes = []
    for name, shape in shapes.items():
        header = np.array([0x800 + len(shape), *shape], ">u4").tobytes()
        contents = header + np.arange(np.prod(shape)).astype(np.uint8).tobytes()
        server.files[name] = gzip.compress(contents)
        hashes.append(hashlib.md5(contents).hexdigest())
    return images.ImageSet("pictures", server.url, tuple(hashes))


def kept(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_an_image_set_is_downloaded_once(image_set, server):
    rows, labels = image_set.load()
    assert rows.shape == (6, 784)
    assert labels.tolist() == [0, 1, 2] * 2
    server.files.clear()
    np.testing.assert_array_equal(image_set.load()[0], rows)


@pytest.mark.parametrize("fault", ["cut", "corrupt", "other", "missing"])
def test_a_bad_download_is_never_kept_and_the_message_says_what_to_do(
    image_set, server, tmp_path, fault
):
    if fault == "cut":
        server.damage = lambda body: body[:-9]
    elif fault == "corrupt":
        server.damage = lambda body: body[:30] + bytes(9) + body[39:]
    else:
        server.files = dict.fromkeys(
            server.files, gzip.compress(b"other") if fault == "other" else None
        )
    with pytest.raises(
        InputError, match=f"save it as {tmp_path}/pictures/train-images-idx3-ubyte.gz"
    ):
        image_set.load()
    assert not kept(tmp_path)


def test_a_damaged_file_in_the_data_folder_is_named(image_set, tmp_path):
    image_set.load()
    (tmp_path / "pictures" / "t10k-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(11)))
    with pytest.raises(InputError, match=r"t10k-labels-idx1-ubyte\.gz is damaged"):
        image_set.load()


def test_har_is_checked_by_its_shape(server, monkeypatch, tmp_path):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for part in "train", "test":
            archive.writestr(f"UCI HAR Dataset/{part}/X_{part}.txt", "  2.5e-001 -1.0e+000\r\n" * 2)
            archive.writestr(f"UCI HAR Dataset/{part}/y_{part}.txt", "5\r\n4\r\n")
    server.files["har.zip"] = buffer.getvalue()
    monkeypatch.setattr(har, "URL", server.url + "har.zip")
    with pytest.raises(InputError, match=r"not \(10299, 561\)"):
        har.load()
    assert not kept(tmp_path)
    monkeypatch.setattr(har, "SHAPE", (4, 2))
    rows, labels = har.load()
    assert (rows.tolist(), labels.tolist()) == ([[0.25, -1]] * 4, [5, 4, 5, 4])


def test_reuters_keeps_stories_by_first_topic_with_or_without_a_body(server, monkeypatch):
    stories = [
        ("<D>earn</D><D>acq</D>", "<TEXT><TITLE>profit</TITLE><BODY>caf\xe9 profit</BODY></TEXT>"),
        ("<D>grain</D><D>earn</D>", "<TEXT><BODY>wheat</BODY></TEXT>"),
        ("", "<TEXT><BODY>nothing</BODY></TEXT>"),
        ("<D>crude</D>", '<TEXT TYPE="BRIEF"><TITLE>oil</TITLE></TEXT>'),
    ]
    text = "".join(
        f"<REUTERS><TOPICS>{topics}</TOPICS>\n{body}</REUTERS>\n" for topics, body in stories
    )
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("reut2-000.sgm")
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text.encode("latin-1")))
    server.files["r"] = buffer.getvalue()
    monkeypatch.setattr(reuters, "URL", server.url + "r")
    monkeypatch.setattr(reuters, "STORIES", 2)
    with pytest.raises(InputError, match="wrong hash"):
        reuters.load()
    monkeypatch.setattr(reuters, "SHA256", hashlib.sha256(server.files["r"]).hexdigest())
    rows, labels = reuters.load()
    assert labels.tolist() == ["earn", "crude"]
    np.testing.assert_allclose(rows.toarray(), [[1 / 5**0.5, 0, 2 / 5**0.5], [0, 1, 0]], rtol=1e-6)
