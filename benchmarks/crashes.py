"""Kill `fit` and `update` at random moments, and check that the folder holds the old model or the new one, whole.

    python benchmarks/crashes.py [--kills 20] [--small-disk FOLDER]

Each command is killed `--kills` times anywhere in its run, and as often again while it is saving, which is otherwise
seldom hit. With --small-disk, an empty folder on a file system of a few MB, they also run as that fills up.
The city is simulated. POSIX only.
"""

import argparse
import multiprocessing
import random
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import wherenext
from wherenext.recommender.folder import DRAFT_PATTERN, read_manifest

QUICK = {"width": 16, "training": {"epochs": 0.2, "cooldown": 0.1}}
CITY = wherenext.simulate(places=300, visits=5000)
LARGEST_SMALL_DISK = 64 << 20

Command = Callable[[Path], object]


def fit(folder: Path, seed: int = 1) -> None:
    wherenext.fit(CITY.places, CITY.visits[:-500], compact=QUICK, seed=seed, out=folder)


def update(folder: Path) -> None:
    wherenext.update(folder, visits=CITY.visits[-500:], close="sim001", forget_users=CITY.visits["user_id"][0].as_py())


def run(command: Command, folder: Path, kill_after: float | None, from_saving: bool) -> float:
    """Return for how long the command ran, from its start or from when it began to save."""
    process = multiprocessing.get_context("forkserver").Process(target=command, args=(folder,))
    process.start()
    while from_saving and process.is_alive() and not any(folder.glob(DRAFT_PATTERN)):
        time.sleep(0.0005)
    start = seen = time.perf_counter()
    while kill_after is None and from_saving and any(folder.glob(DRAFT_PATTERN)):
        time.sleep(0.0005)
        seen = time.perf_counter()
    process.join(kill_after)
    process.kill()
    process.join()
    return (seen if from_saving else time.perf_counter()) - start


def held_by(folder: Path, names: dict[str, str]) -> str:
    """Load the model, which checks every file, and ask it something."""
    assert wherenext.load(folder).recommend(time="2025-06-02T12:00").places
    return names[read_manifest(folder).fingerprint]


def kill(command: Command, old: Path, names: dict[str, str], kills: int, from_saving: bool) -> Counter:
    folder, rng, found = old.with_name("victim"), random.Random(0), Counter()

    def fresh() -> Path:
        shutil.rmtree(folder, ignore_errors=True)
        return shutil.copytree(old, folder)

    seconds = max(run(command, fresh(), None, from_saving) for _ in range(3))
    for _ in range(kills):
        run(command, fresh(), rng.uniform(0, 1.1 * seconds), from_saving)
        found[held_by(folder, names)] += 1
    command(folder)
    assert held_by(folder, names) == "new"
    return found


def fill(command: Command, old: Path, names: dict[str, str], disk: Path) -> Counter:
    """Run the command with room for none of the new model, a tenth of it, and so on up to more than enough."""
    size, found = sum(path.stat().st_size for path in old.rglob("*")), Counter()
    for tenths in range(13):
        with tempfile.TemporaryDirectory(dir=disk) as scratch:
            folder = shutil.copytree(old, Path(scratch, "model"))
            Path(scratch, "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - size * tenths // 10))
            try:
                command(folder)
                found[f"done, {held_by(folder, names)}"] += 1
            except wherenext.ModelError:
                found[f"refused, {held_by(folder, names)}"] += 1
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--small-disk", type=Path)
    options = parser.parse_args()
    if options.small_disk and shutil.disk_usage(options.small_disk).total > LARGEST_SMALL_DISK:
        parser.error("--small-disk gets filled up, so its file system must hold at most 64 MiB.")
    # Each victim is forked with the imports done, so that the kills fall in the work.
    multiprocessing.set_forkserver_preload(["torch._dynamo", "wherenext.recommender.fitting"])

    with tempfile.TemporaryDirectory() as scratch:
        fit(old := Path(scratch, "old"), seed=0)
        for command in (fit, update):
            command(new := shutil.copytree(old, Path(scratch, command.__name__)))
            names = {read_manifest(old).fingerprint: "old", read_manifest(new).fingerprint: "new"}
            for when, from_saving in (("anywhere", False), ("while saving", True)):
                print(
                    f"{command.__name__}, killed {when}:", dict(kill(command, old, names, options.kills, from_saving))
                )
            if options.small_disk:
                print(f"{command.__name__}, on a filling disk:", dict(fill(command, old, names, options.small_disk)))


if __name__ == "__main__":
    main()
