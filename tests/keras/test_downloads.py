"""`get_file` and the data sets, from a local server."""

import functools
import gzip
import hashlib
import io
import os
import pickle
import tarfile
import threading
import zipfile
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest

from edgeflow.keras import datasets
from edgeflow.keras.loading import downloads
from edgeflow.keras.utils import get_file

FOLDER = "tensorflow/tf-keras-datasets"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_HOME", str(tmp_path / "home"))
    return tmp_path / "home" / "datasets"


@pytest.fixture
def publish(tmp_path, monkeypatch, cache):
    """Puts a file on the server, and gives its address and its SHA-256."""
    (served := tmp_path / "served" / FOLDER).mkdir(parents=True)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(downloads, "STORAGE", f"http://127.0.0.1:{server.server_port}")

        def put(name, contents):
            (served / name).write_bytes(contents)
            return f"{downloads.STORAGE}/{FOLDER}/{name}", hashlib.sha256(contents).hexdigest()

        yield put
        server.shutdown()


def tar_of(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, contents in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(contents, str):
                member.type, member.linkname, contents = tarfile.SYMTYPE, contents, b""
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    return packed.getvalue()


def zip_of(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return packed.getvalue()


def npz_of(**arrays):
    np.savez(packed := io.BytesIO(), **arrays)
    return packed.getvalue()


def test_a_file_is_fetched_again_only_for_another_checksum(publish, cache):
    assert get_file(origin=publish("a.txt", b"old")[0]) == str(cache / "a.txt")
    origin, checksum = publish("a.txt", b"new")
    assert Path(get_file(origin=origin)).read_bytes() == b"old"
    assert Path(get_file(origin=origin, file_hash=checksum)).read_bytes() == b"new"


def test_a_failed_download_leaves_nothing(publish, cache):
    origin, _ = publish("a.txt", b"text")
    with pytest.raises(ValueError, match=r"a\.txt is damaged"):
        get_file(origin=origin, md5_hash="0" * 32)
    with pytest.raises(ConnectionError, match="404"):
        get_file(origin=f"{origin}.missing")
    assert not os.listdir(cache)


@pytest.mark.parametrize("pack", [tar_of, zip_of])
@pytest.mark.parametrize(("fname", "folder"), [(None, "a.b"), ("c", "c"), ("c.d", "c_extracted")])
def test_an_archive_is_unpacked_where_keras_3_does(publish, cache, pack, fname, folder):
    origin, _ = publish("a.b", pack({"top/one": b"1"}))
    assert get_file(fname, origin, extract=True) == str(cache / folder)
    (cache / folder / "top/one").replace(cache / folder / "top/mine")
    get_file(fname, origin, extract=True)
    assert sorted(os.listdir(cache / folder / "top")) == ["mine", "one"]


@pytest.mark.parametrize(
    "contents",
    [
        tar_of({"good": b"1", "../outside": b"2"}),
        zip_of({"../outside": b"2"}),
        tar_of({"link": "../outside"}),
        tar_of({"good": bytes(range(256)) * 9})[:-6],
        zip_of({"good": b"abcdef"}).replace(b"abcdef", b"abcxyz"),
        b"<html>",
    ],
    ids=range(6),
)
def test_a_bad_archive_is_named_and_leaves_nothing(publish, cache, contents):
    with pytest.raises(ValueError, match=r"cannot unpack .*bad\.pack"):
        get_file("bad.pack", publish("a", contents)[0], extract=True)
    assert os.listdir(cache) == ["bad.pack"]


def test_mnist_and_fashion_mnist(publish, cache, monkeypatch):
    x, y = np.arange(8, dtype=np.uint8).reshape(2, 2, 2), np.uint8([3, 4])
    stored = npz_of(x_train=x, y_train=y, x_test=x[:1], y_test=y[:1])
    monkeypatch.setattr(datasets.mnist, "_SHA256", publish("mnist.npz", stored)[1])
    np.testing.assert_equal(datasets.mnist.load_data(), ((x, y), (x[:1], y[:1])))
    for name in (checksums := datasets.fashion_mnist._SHA256):
        array = x if "images" in name else y
        header = np.array([0x800 + array.ndim, *array.shape], ">u4").tobytes()
        packed = gzip.compress(header + array.tobytes())
        monkeypatch.setitem(checksums, name, publish(f"{name}-ubyte.gz", packed)[1])
    np.testing.assert_equal(datasets.fashion_mnist.load_data(), ((x, y), (x, y)))
    assert (cache / "fashion-mnist" / "t10k-labels-idx1-ubyte.gz").exists()


def test_cifar_has_its_planes_as_channels(publish, monkeypatch):
    planes = np.repeat(np.uint8([[10, 20, 30]]), 1024, 1)
    names = [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch", "train", "test"]
    batches = ({b"data": planes, b"labels": [n], b"coarse_labels": [-n]} for n in range(8))
    packed = tar_of({f"top/{k}": pickle.dumps(v, 3) for k, v in zip(names, batches, strict=True)})
    for module, count in (datasets.cifar10, 10), (datasets.cifar100, 100):
        monkeypatch.setattr(module, "_SHA256", publish(f"cifar-{count}-python.tar.gz", packed)[1])
    (x, y), (_, y_test) = datasets.cifar10.load_data()
    assert x.shape == (5, 32, 32, 3) and (x == [10, 20, 30]).all()
    assert [*y.tolist(), *y_test.tolist()] == [[n] for n in range(6)]
    assert datasets.cifar100.load_data("coarse")[1][1].tolist() == [[-7]]


def publish_reviews(publish, monkeypatch, reviews):
    x, y = np.fromiter(reviews, object), np.arange(len(reviews))
    stored = npz_of(x_train=x, y_train=y, x_test=x, y_test=y)
    monkeypatch.setattr(datasets.imdb, "_SHA256", publish("imdb.npz", stored)[1])


def test_imdb_numbers_its_words_from_4_on(publish, monkeypatch):
    publish_reviews(publish, monkeypatch, [[1, 9], [2], [1, 2, 3]])
    (x, y), _ = datasets.imdb.load_data(num_words=10, maxlen=4)
    assert dict(zip(y, x, strict=True)) == {0: [1, 4, 2], 1: [1, 5]}
    checksum = publish("imdb_word_index.json", b'{"the": 1}')[1]
    monkeypatch.setattr(datasets.imdb, "_WORD_INDEX_MD5", checksum)
    assert datasets.imdb.get_word_index() == {"the": 1}


def test_a_pickle_that_names_a_function_is_refused(publish, monkeypatch):
    publish_reviews(publish, monkeypatch, [[len]])
    with pytest.raises(ValueError, match=r"imdb\.npz: it asks for builtins\.len"):
        datasets.imdb.load_data()
