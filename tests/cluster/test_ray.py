"""The jobs on a real Ray cluster of two workers, which listens and speaks on this machine alone."""

import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from folders import names_in

from wherenext.cluster import Cluster, embed, encode, recommend
from wherenext.errors import InputError


@pytest.fixture(scope="module")
def address():
    # A short path, since Ray keeps its sockets there.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, pytest.MonkeyPatch.context() as patch:
        # Without this file a head asks the clouds' metadata services where it is, even with usage statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        patch.setenv("HOME", home)
        patch.setenv("RAY_TMPDIR", home)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # On any system, this means loopback only.
        import ray

        ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=100 << 20)
        yield ray.get_runtime_context().gcs_address
        ray.shutdown()


def test_the_cluster_of_these_tests_listens_on_loopback_only(address):
    hosts = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            hosts += [each.laddr.ip for each in process.net_connections() if each.status == psutil.CONN_LISTEN]
    assert hosts
    assert all(ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts)


def test_vectors_and_ids_match_one_process(address, model_folder, catalogue_folder, tmp_path):
    embed(model_folder, catalogue_folder, tmp_path / "vectors", on=Cluster(address), rows_per_part=32)
    encode(model_folder, tmp_path / "vectors", tmp_path / "ids", on=Cluster(address), rows_per_part=32)
    for job, name in ((embed, "vectors"), (encode, "ids")):
        job(model_folder, catalogue_folder, tmp_path / f"{name}-alone")
        assert pq.read_table(tmp_path / name).equals(pq.read_table(tmp_path / f"{name}-alone"))


def test_a_workers_complaint_arrives_as_one_message(address, model_folder, tmp_path):
    pq.write_table(pa.table({"place_id": ["a", "b"], "lat": [1, 95], "lon": [1, 100]}), tmp_path / "places.parquet")
    with pytest.raises(InputError, match=r'^\S+places.parquet: column "lat" must .* \(row 2: 95\)'):
        embed(model_folder, tmp_path / "places.parquet", tmp_path / "out", on=Cluster("auto", 1), rows_per_part=1)
    assert names_in(tmp_path) == ["places.parquet"]


def test_a_connection_to_another_cluster_is_not_used(address, model_folder, catalogue_folder, tmp_path):
    with pytest.raises(InputError, match=f"connected to Ray at {address}"):
        embed(model_folder, catalogue_folder, tmp_path / "out", on=Cluster("127.0.0.1:0"))


def kill_a_worker_at_work(folder, job):
    """Freeze a worker that has a part's file open, make sure that it still has, and kill it. Return the part."""
    ours = psutil.Process()
    while job.poll() is None:
        for attempt in folder.glob(".*.draft/part-*"):
            part, pid, _ = attempt.name.split(".")
            finished = attempt.parent / "whole"
            if not any(finished.iterdir()):
                continue
            worker = psutil.Process(int(pid))
            assert ours in worker.parents()
            worker.suspend()
            while worker.status() != psutil.STATUS_STOPPED:
                time.sleep(0.001)
            if attempt.exists():
                worker.send_signal(signal.SIGKILL)
                assert not (finished / f"{part}.parquet").exists()
                return part
            worker.resume()
        time.sleep(0.002)
    pytest.fail("The job ended before a worker was caught at work.")


def test_a_killed_worker_loses_and_repeats_no_row(address, model_folder, requests, tmp_path):
    source = tmp_path / "requests.parquet"
    pq.write_table(requests, source)
    words = ["batch", "recommend", model_folder, source, "--out", tmp_path / "replies", "--ray", address]
    command = [sys.executable, "-m", "wherenext", *words, "--keep", "request_id", "--rows-per-part", "8"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        interrupted = kill_a_worker_at_work(tmp_path, job)
        messages = job.communicate()[1]
    assert job.returncode == 0, messages
    assert "Answered 599 requests" in messages
    assert (tmp_path / "replies" / f"{interrupted}.parquet").exists()
    assert names_in(tmp_path) == ["replies", "requests.parquet"]

    recommend(model_folder, source, tmp_path / "alone", keep="request_id")
    replies = pq.read_table(tmp_path / "replies")
    assert replies["request_id"].equals(requests["request_id"])
    alone = pq.read_table(tmp_path / "alone")
    assert replies.drop_columns("places").equals(alone.drop_columns("places"))
    found, expected = (pc.list_flatten(table["places"]).combine_chunks() for table in (replies, alone))
    assert found.field("place_id").equals(expected.field("place_id"))
    assert found.field("score").to_pylist() == pytest.approx(expected.field("score").to_pylist(), rel=1e-4)
