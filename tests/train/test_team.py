"""Two real processes under torchrun, on this machine's loopback."""

import json
import os
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
import torch
from folders import names_in
from safetensors.torch import load_file
from threadpoolctl import threadpool_limits
from tiny_llm import tiny_model

import wherenext
from wherenext.recommender.folder import read_manifest
from wherenext.train import supervised

COMPACT = """
[compact]
width = 8
leads = 8
training = {epochs = 2, cooldown = 0.2, held_out = 300, check_every = 1, learning_rate = 0.3}
[grpo]
steps = 2
held_out = 32
"""
LLM = """
[llm]
precision = "float32"
history = 8
rank = 4
gradient_checkpointing = true
training = {epochs = 0.02, cooldown = 0.01, held_out = 4, accumulation = 3, learning_rate = 0.01}
"""


def torchrun(*words):
    launch = ["torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-m", *launch, "-m", "wherenext", "fit", *words]
    return subprocess.run(command, env=os.environ | loopback, capture_output=True, text=True)


@pytest.fixture(autouse=True)
def tables(city, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    pq.write_table(city.places, "places.parquet")
    pq.write_table(city.visits[:3000], "visits.parquet")
    # As torchrun does. The number of threads changes how sums round.
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    threads = torch.get_num_threads()
    with threadpool_limits(1):
        torch.set_num_threads(1)
        yield
    torch.set_num_threads(threads)


def learned(folder):
    (contents,) = folder.glob("contents-*")
    return [check["loss"] for check in json.loads((contents / "curve.json").read_bytes())], load_file(
        next(contents.glob("generator/*.safetensors"))
    )


def test_two_processes_resume_stop_early_and_write_the_very_files_of_one(tmp_path, monkeypatch):
    (config := tmp_path / "fit.toml").write_text(COMPACT)
    given = {"config": config, "compact": {"training": {"accumulation": 2}}}
    alone = wherenext.fit("places.parquet", "visits.parquet", out="alone", **given)
    assert alone.curve[-2].step < 64

    save = supervised.Run._save

    def save_and_stop(run, path):
        if run.step == 2:
            save(run, path)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(supervised, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(supervised.Run, "_save", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            wherenext.fit("places.parquet", "visits.parquet", out="together", **given)

    done = torchrun("places.parquet", "visits.parquet", "--out", "together", "--config", config)
    assert done.returncode == 0, done.stderr
    for once in ("3,000 visits, with", "Gave 200 places", "Resuming from step 2", "Step 3:", "GRPO on", "Saved the"):
        assert done.stderr.count(once) == 1, once
    assert "find_unused_parameters" not in done.stderr
    assert read_manifest(tmp_path / "together") == read_manifest(tmp_path / "alone")


def test_two_processes_give_an_llm_the_weights_of_one(tmp_path):
    (config := tmp_path / "fit.toml").write_text(LLM)
    given = {"generator": tiny_model(), "config": config, "llm": {"training": {"accumulation": 4}}}
    wherenext.fit("places.parquet", "visits.parquet", out="alone", **given)
    done = torchrun("places.parquet", "visits.parquet", "--out", "two", "--config", config, "--generator", tiny_model())
    assert done.returncode == 0, done.stderr
    assert "find_unused_parameters" not in done.stderr
    # Four gradients add up in another order, whereas the two above cannot.
    torch.testing.assert_close(learned(tmp_path / "two"), learned(tmp_path / "alone"), rtol=1e-4, atol=1e-5)


def test_a_fault_that_only_the_leader_meets_ends_every_process_with_its_message(tmp_path):
    done = torchrun("places.parquet", "--out", "model")
    assert done.returncode != 0
    assert done.stderr.count("There are no visits to learn from") == 1
    assert "RuntimeError" not in done.stderr
    assert names_in(tmp_path) == ["places.parquet", "visits.parquet"]
