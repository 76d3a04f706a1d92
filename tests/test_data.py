"""Recipes, splits, encoding, and downloads from a mirror on loopback."""

import hashlib
import io
import socket
import threading
import time
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import made_up
import numpy as np
import pandas as pd
import pytest

from dpfair.data import catalog, encoding, splits
from dpfair.errors import DataError


def test_adult_is_bundled_whole(workspace):
    adult = catalog.load("adult", workspace.data_dir)
    assert (adult.info.rows, int(adult.labels.sum()), len(adult.info.groups)) == (48_842, 11_687, 10)
    assert "fnlwgt" not in adult.features
    assert "?" in adult.features["workclass"].cat.categories


@pytest.mark.parametrize(
    ("name", "rows", "stand_in"),
    [("lsac", 26_551, False), ("acs-income", 19_566, False), ("acs-employment", 20_000, True)],
)
def test_the_other_recipes(real_data, name, rows, stand_in):
    info = catalog.load(name, real_data).info
    assert (info.rows, info.sensitive, info.about.stand_in) == (rows, ("sex", "race"), stand_in)
    assert ("New York" in info.about.source) == stand_in


def test_absent_data_says_how_to_get_it(workspace):
    with pytest.raises(DataError, match=r"dpfair data fetch lsac.*lsac\.csv"):
        catalog.load("lsac", workspace.data_dir)


def test_a_wrong_file_is_not_taken_for_the_dataset(workspace):
    (workspace.data_dir / "lsac").mkdir(parents=True)
    (workspace.data_dir / "lsac" / "lsac.csv").write_text("<html>Not found</html>")
    with pytest.raises(DataError, match="is not the LSAC file"):
        catalog.load("lsac", workspace.data_dir)


def test_the_shuffle_is_splitmix64():
    def splitmix(n):
        x = n * 0x9E3779B97F4A7C15 % 2**64
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    assert splitmix(1) == 0xE220A8397B1DCDAF  # the generator's published first output for seed 0
    assert splits.shuffled(50, 3).tolist() == sorted(range(50), key=lambda i: splitmix(i + 1 + (3 << 40)))


def test_folds_partition_the_training_rows_and_keep_the_base_rate():
    dataset = made_up.dataset(1003)
    train, test = dataset.split()
    held = [dataset.split(fold)[1] for fold in range(5)]
    assert sorted(np.concatenate(held)) == sorted(train) == sorted(set(range(1003)) - set(test))
    assert all(sorted([*dataset.split(fold)[0], *held[fold]]) == sorted(train) for fold in range(5))
    assert all(dataset.labels[rows].mean() == pytest.approx(dataset.labels.mean(), abs=0.01) for rows in (test, *held))
    assert (np.diff(2 * dataset.group_ids[test] + dataset.labels[test]) >= 0).all()


def test_encoding_by_hand():
    train = pd.DataFrame({"x": [1, 3, np.nan, 1, 3], "c": pd.Categorical(["a", "a", "b", "b", "rare"])})
    new = pd.DataFrame({"x": [5, np.nan, 1e30], "c": pd.Categorical(["b", "rare", "unseen"])})
    expected = [[3, 0, 0, 1], [0, 1, 0, 0], [1e6, 0, 0, 0]]
    np.testing.assert_array_equal(encoding.encode(encoding.fit(train), new).dense(), expected)


@pytest.mark.parametrize("fold", [None, 2])
def test_encoding_sees_only_the_rows_trained_on(fold):
    dataset = made_up.dataset()
    features = dataset.features.copy()
    features.loc[features.index.difference(dataset.split(fold)[0]), "income"] = 1e9
    assert (
        encoding.encode_split(replace(dataset, features=features), True, fold).encoding
        == encoding.encode_split(dataset, True, fold).encoding
    )
    assert "sex" not in [column.name for column in encoding.encode_split(dataset, False, fold).encoding]


@pytest.fixture
def mirror(monkeypatch):
    """Answers every request with ``mirror.reply``: a status, a body, the length claimed, and a delay."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, length, delay = server.reply
            server.asked.append(self.path)
            time.sleep(delay)
            self.send_response(status)
            self.send_header("Content-Length", str(length or len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.handle_error = [], lambda *_: None
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    server.url = f"http://127.0.0.1:{server.server_port}/files/"
    monkeypatch.setenv("DPFAIR_DATA_MIRROR", server.url)
    yield server
    server.shutdown()


def zipped(name, text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(name, text)
    return content.getvalue()


def census(rows):
    rng = np.random.default_rng(0)
    codes = "COW SCHL MAR OCCP POBP RELP SEX DIS ESP CIT MIG MIL ANC NATIVITY DEAR DEYE DREM PWGTP ESR"
    people = pd.DataFrame({name: rng.integers(1, 3, rows) for name in codes.split()})
    people = people.assign(AGEP=np.tile([10, 30, 50, 70], rows // 4), RAC1P=rng.integers(1, 10, rows), WKHP=40)
    return people.assign(PINCP=rng.choice([20_000, 90_000], rows), ESP=np.nan).to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "reply", "cause"),
    [
        ("lsac", (404, b"gone", 0, 0), "answered 404"),
        ("lsac", (200, b"\n<!doctype html><p>Sign in", 0, 0), "web page"),
        ("lsac", (200, b"a,b\n1,2\n", 0, 0), "checksum"),
        ("lsac", (200, b"a,b\n1,2\n", 9999, 0), "cut off"),
        ("lsac", (200, b"late", 0, 1), "stopped answering"),
        ("acs-income", (200, b"PK\x03\x04 broken", 0, 0), "not a zip"),
        ("acs-income", (200, zipped("other.csv", "x"), 0, 0), "holds no psam_p06.csv"),
        ("acs-income", (200, zipped("psam_p06.csv", "x\n1"), 0, 0), "AGEP"),
        ("acs-income", (200, zipped("psam_p06.csv", census(8)), 0, 0), "8 rows instead of 378,817"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_download_leaves_nothing_and_says_where_the_file_goes(workspace, mirror, monkeypatch, name, reply, cause):
    monkeypatch.setattr(catalog, "TIMEOUT_SECONDS", 0.3 if reply[3] else 30)
    mirror.reply, source = reply, catalog.CATALOG[name].download
    with pytest.raises(DataError, match=cause) as failure:
        catalog.fetch(source, workspace.data_dir, mirror.url)
    assert str(workspace.data_dir / source.path) in str(failure.value)
    assert not list(workspace.data_dir.iterdir())


def test_a_failed_secure_connection_is_not_called_unreachable(workspace, mirror):
    """The mirror does not speak TLS, which requests reports with the same error as a certificate that it distrusts."""
    with pytest.raises(DataError, match="certificate is not trusted"):
        catalog.fetch(catalog.CATALOG["lsac"].download, workspace.data_dir, mirror.url.replace("http:", "https:"))


def test_a_good_download_reports_progress(workspace, mirror):
    body, shares = b"x" * 600_000, []
    mirror.reply = 200, body, 0, 0
    source = replace(catalog.CATALOG["lsac"].download, sha256=hashlib.sha256(body).hexdigest())
    assert catalog.fetch(source, workspace.data_dir, mirror.url, shares.append).read_bytes() == body
    assert mirror.asked == ["/files/lsac.csv"]
    assert shares[0] < shares[-1] == 1


def test_the_census_file_goes_through_folktables_tasks(workspace, mirror, monkeypatch):
    monkeypatch.setitem(catalog.CATALOG, "acs-employment", replace(catalog.CATALOG["acs-employment"], rows=400))
    mirror.reply = 200, zipped("psam_p06.csv", census(4000)), 0, 0
    catalog.fetch(replace(catalog.CATALOG["acs-income"].download, rows=4000), workspace.data_dir, mirror.url)
    income, employment = (
        catalog.load("acs-income", workspace.data_dir),
        catalog.load("acs-employment", workspace.data_dir),
    )
    assert (income.info.rows, employment.info.rows) == (300, 400)  # only the income task drops children
    assert (income.features["AGEP"].min(), employment.features["AGEP"].min()) == (30, 10)
    assert list(employment.features["ESP"].cat.categories) == ["0"]
    assert not employment.about.stand_in


def test_a_file_that_was_cut_short_does_not_pass_for_the_dataset(real_data, cache, monkeypatch, cli):
    monkeypatch.delenv("DPFAIR_DATA_DIR")
    (cache / "data" / "lsac").mkdir(parents=True)
    (cache / "data" / "lsac" / "lsac.csv").write_bytes((real_data / "lsac" / "lsac.csv").read_bytes()[:1_000_000])
    about = catalog.load("lsac", cache / "data").about
    assert about.stand_in
    assert about.source == "Not the usual LSAC file"
    assert "gives 6,796 rows, and the whole one 26,551" in cli("data", "fetch", "lsac").out


def test_fetch_command(real_data, mirror, monkeypatch, cli):
    mirror.reply = 200, (real_data / "lsac" / "lsac.csv").read_bytes(), 0, 0
    monkeypatch.delenv("DPFAIR_DATA_DIR")
    assert "26,551 rows" in cli("data", "fetch", "lsac").out
    assert cli("data", "fetch", "lsac").status == 0
    assert len(mirror.asked) == 1


def test_tests_run_behind_the_socket_guard():
    assert socket.socket.connect.__module__ == "pytest_socket"
