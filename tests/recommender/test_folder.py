import errno
import os
import re
import shutil
from itertools import count

import pytest

import wherenext
from wherenext.recommender import folder as model_files
from wherenext.recommender.updating import update


@pytest.fixture
def folder(model_folder, tmp_path):
    return shutil.copytree(model_folder, tmp_path / "model")


def writer(text):
    def write(draft):
        (draft / "part").mkdir()
        for name in ("a.txt", "part/b.txt"):
            (draft / name).write_text(text)

    return write


def texts(files):
    return {path.read_text() for path in files.rglob("*.txt")}


@pytest.mark.parametrize("new", ["new", "old"])
def test_a_crash_at_any_step_of_saving_leaves_the_old_model_or_the_new(tmp_path, monkeypatch, new):
    folder, numbers = tmp_path / "model", count()
    model_files.write(folder, writer("old"))

    def copying_first(step):
        def copy_and_step(*arguments, **options):
            os.spawnlp(os.P_WAIT, "cp", "cp", "-r", folder, tmp_path / f"crash-{next(numbers):03}")
            return step(*arguments, **options)

        return copy_and_step

    with monkeypatch.context() as patch:
        for name in ("mkdir", "replace", "unlink", "rmdir", "fsync"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        model_files.write(folder, writer(new))

    crashes = sorted(tmp_path.glob("crash-*"))
    assert {text for crash in crashes for text in model_files.read(crash, texts)} == {"old", new}
    for crash in crashes:
        assert len(model_files.read(crash, texts)) == 1
        model_files.write(crash, writer("next"))
        assert texts(crash) == {"next"}


def test_a_disk_that_fills_at_any_file_leaves_the_old_model_and_no_litter(folder, monkeypatch):
    before, fsync = sorted(folder.rglob("*")), os.fsync
    for room in (0, 5, len(model_files.read_manifest(folder).sha256) + 1):
        left = iter(range(room))

        def fill(descriptor, left=left):
            if next(left, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            fsync(descriptor)

        monkeypatch.setattr(os, "fsync", fill)
        with pytest.raises(wherenext.ModelError, match="No space left"):
            update(folder, close="sim001")
        assert sorted(folder.rglob("*")) == before
        assert not wherenext.load(folder).places.closed.any()


def test_every_damaged_or_missing_file_is_named(folder):
    for path in [path for path in folder.rglob("*.*") if path.name != ".lock"]:
        whole = path.read_bytes()
        path.write_bytes(bytes([whole[0] ^ 1]) + whole[1:])
        with pytest.raises(wherenext.ModelError, match=f"{re.escape(str(path))} is damaged"):
            wherenext.load(folder)
        path.unlink()
        with pytest.raises(wherenext.ModelError, match=re.escape(path.name)):
            wherenext.load(folder)
        path.write_bytes(whole)


def test_a_reader_that_is_overtaken_by_a_writer_gets_the_new_model(tmp_path):
    model_files.write(tmp_path, writer("old"))

    def read(files):
        model_files.write(tmp_path, writer("new"))
        return (files / "a.txt").read_text()

    assert model_files.read(tmp_path, read) == "new"


def test_a_later_format_is_refused_and_left_alone(model, folder):
    manifest = folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"format": 1', '"format": 2'))
    for action in (wherenext.load, model.save):
        with pytest.raises(wherenext.ModelError, match="format 2"):
            action(folder)


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_saving_never_replaces_a_folder_that_is_not_a_model(model, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(wherenext.ModelError):
        model.save(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_a_model_holds_only_json_parquet_and_safetensors(folder):
    assert {name.rpartition(".")[2] for name in model_files.read_manifest(folder).sha256} == {
        "json",
        "parquet",
        "safetensors",
    }
