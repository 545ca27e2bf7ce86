"""Logs in S3, against a server on this machine. The credentials are made up, and nothing else is asked."""

import gzip
import os
import sys
import threading

import fsspec
import pytest
from log_helpers import build, content, frame, steps
from moto.moto_server.werkzeug_app import create_backend_app
from moto.s3.models import s3_backends
from werkzeug.serving import WSGIRequestHandler, make_server

from itemgraph import ItemgraphError
from itemgraph.logs.formats import paths

SECRET = "made-up-secret"
LOG = b"user,item,time\nu,A,1\nu,B,2\n"


class Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class Store:
    """moto's S3, which can be told to drop some connections, or to answer only several requests at once."""

    def __init__(self):
        self.app = create_backend_app("s3")
        self.backend = s3_backends["123456789012"]["aws"]
        self.backend.create_bucket("logs", "us-east-1")
        self.drops = 0
        self.meeting = None
        self.fetched = []

    def put(self, key, data):
        self.backend.put_object("logs", key, data)

    def __call__(self, environ, start_response):
        if "HTTP_RANGE" in environ:
            self.fetched.append(environ["PATH_INFO"])
            if self.meeting:
                self.meeting.wait(timeout=20)
        body = b"".join(self.app(environ, start_response))
        if self.drops and not environ.get("HTTP_RANGE", "bytes=0-").startswith("bytes=0-"):
            self.drops -= 1
            return [body[: len(body) // 2]]
        return [body]


@pytest.fixture(scope="module")
def store():
    store = Store()
    server = make_server("127.0.0.1", 0, store, threaded=True, request_handler=Quiet)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for scheme in list(fsspec.config.conf):
            patch.delitem(fsspec.config.conf, scheme)
        environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "AWS_ACCESS_KEY_ID": "made-up-key",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "BOTO_CONFIG": os.devnull,
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        for name, value in environment.items():
            patch.setenv(name, value)
        fsspec.get_filesystem_class("s3").clear_instance_cache()
        yield store
        fsspec.get_filesystem_class("s3").clear_instance_cache()
    server.shutdown()


def test_objects_folders_and_globs(store):
    store.put("site/", b"")
    store.put("site/country=de/a.csv.gz", gzip.compress(LOG))
    store.put("site/country=fr/b.parquet", frame("B C").to_parquet())
    store.put("site/plot.png", b"")
    assert steps(build("s3://logs/site/country=de/a.csv.gz")) == "A>B"
    assert steps(build("s3://logs/site/*/*.parquet")) == "B>C"
    graph = build("s3://logs/site/", time_unit="s")
    assert (steps(graph), graph.log["notes"]) == ("A>B B>C", ["Left out of s3://logs/site: plot.png."])
    store.put("site/late.csv", b"user,item,time\nv,C,1\nv,D,2\n")
    assert steps(build("s3://logs/site", time_unit="s")) == "A>B B>C C>D"


def test_small_objects_are_fetched_together_and_once(store, monkeypatch):
    for number in range(8):
        store.put(f"small/{number}.csv", LOG.replace(b"u,", b"u%d," % number))
    monkeypatch.setattr(store, "meeting", threading.Barrier(8))
    store.fetched.clear()
    assert (build("s3://logs/small").log["users"], len(store.fetched)) == (8, 8)


def test_odd_keys_hide_no_object(store):
    store.put("odd/t", b"")
    for number, key in enumerate(["odd/t/a.csv", "odd/t//b.csv", "odd//c.csv", "odd/u//v/d.csv"]):
        store.put(key, LOG.replace(b"u,", b"u%d," % number))
    assert build("s3://logs/odd").log["users"] == 4
    assert build("s3://logs/odd/t").log["users"] == build("s3://logs/odd/t/").log["users"] == 2


def test_a_listing_of_more_than_a_thousand_keys(store):
    for number in range(1100):
        store.put(f"many/{number:04}.png", b"")
    store.put("many/0000.csv", LOG)
    store.put("many/9999.csv", LOG.replace(b"u,", b"v,"))
    graph = build("s3://logs/many")
    assert steps(graph) == steps(build("s3://logs/many/*.csv")) == "A>B A>B"
    assert "and 1,095 more" in graph.log["notes"][0]


@pytest.mark.parametrize("url", ["s3://logs/absent.csv", "s3://logs/absent/*.csv", "s3://absent/log.csv"])
def test_a_missing_object_is_named(store, url):
    store.put("log.csv", LOG)
    with pytest.raises(ItemgraphError, match=r"There is no object or folder s3://.*absent"):
        build(["s3://logs/log.csv", url])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_lost_connection_loses_no_rows(store, monkeypatch, pack):
    monkeypatch.setattr(paths, "FIRST_REQUEST_BYTES", 1000)
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 2)
    store.put("long", pack(LOG + "".join(f"v,{row},{row}\n" for row in range(9000)).encode()))
    store.drops = 1
    assert (build("s3://logs/long").log["events"], store.drops) == (9002, 0)
    store.drops = 1000
    with pytest.raises(ItemgraphError, match=r"Cannot read s3://logs/long .*connection"):
        build("s3://logs/long", skip_bad_rows=True)
    store.drops = 0


def test_workers_read_their_own_parts(store, monkeypatch, tmp_path):
    from distributed import LocalCluster

    monkeypatch.setattr("itemgraph.logs.ingest.single_pass.BLOCK_BYTES", 50_000)
    store.put("parts.csv", LOG + "".join(f"v{row % 9},{row % 50},{row}\n" for row in range(20_000)).encode())
    # Workers in this process have its made-up credentials, but still get their tasks pickled.
    settings = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=1, threads_per_worker=2, silence_logs=50, **settings) as cluster:
        graph = build("s3://logs/parts.csv", scheduler=cluster.scheduler_address, temp_dir=tmp_path)
    assert content(graph) == content(build("s3://logs/parts.csv"))


def test_a_delta_table_is_refused(store):
    for key in ("_delta_log/0.json", "a.parquet", "b.parquet"):
        store.put(f"delta/{key}", frame("A B").to_parquet())
    for url in ("s3://logs/delta", "s3://logs/delta/*.parquet"):
        with pytest.raises(ItemgraphError, match="Delta table"):
            build(url)


def test_credentials_reach_no_output(store, run):
    store.put("log.csv", LOG)
    result = run("stats", "s3://logs/log.csv", "--json")
    assert result.exit_code == 0
    assert "s3://logs/log.csv" in result.stdout and "made-up" not in result.stdout + result.stderr
    for url in (f"s3://key:{SECRET}@logs/log.csv", f"s3://logs/log.csv?X-Amz-Signature={SECRET}"):
        result = run("stats", url)
        assert result.exit_code == 2 and SECRET not in result.stderr


@pytest.mark.parametrize(("scheme", "package", "extra"), [("s3", "s3fs", "s3"), ("gs", "gcsfs", "gcs")])
def test_a_missing_package_is_named(monkeypatch, scheme, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ItemgraphError, match=rf"{package}: pip install 'itemgraph\[{extra}\]'"):
        build(f"{scheme}://logs/log.csv")
