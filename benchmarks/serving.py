"""Load a server of our own on loopback, beside the same model answering batches in process.

    python benchmarks/serving.py MODEL [--seconds 8] [--repeats 3] [--swaps 10] [--connections 32]

Each connection sends one request at a time, for one of the model's users just after the end of its log. The model is
copied first. During the swaps, the copy is replaced in turn by versions that each have another place closed.
"""

import argparse
import asyncio
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil
import uvloop

import wherenext
from wherenext.recommender.folder import MANIFEST, read_manifest

COMMAND = [sys.executable, "-c", "from wherenext.cli.app import main; main()"]
BATCH_REQUESTS = 8192


class Load:
    """A client light enough to share two cores with the server."""

    def __init__(self, port: int, requests: list[dict]) -> None:
        head = b"POST /v1/recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
        self.calls = cycle([head % len(body) + body for body in (json.dumps(each).encode() for each in requests)])
        self.port = port

    async def during(self, work, connections: int) -> tuple[float, list[float], Counter]:
        """Keep the connections busy until `work` ends. Return the rate, the latencies in ms and the statuses."""
        work, latencies, statuses, start = asyncio.ensure_future(work), [], Counter(), time.perf_counter()

        async def connection() -> None:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            while not work.done():
                sent = time.perf_counter()
                status, _ = await exchange(reader, writer, next(self.calls))
                latencies.append(1000 * (time.perf_counter() - sent))
                statuses[status] += 1
            writer.close()

        await asyncio.gather(work, *(connection() for _ in range(connections)))
        return len(latencies) / (time.perf_counter() - start), latencies, statuses


async def exchange(reader, writer, call: bytes) -> tuple[int, bytes]:
    writer.write(call)
    head = await reader.readuntil(b"\r\n\r\n")
    return int(head[9:12]), await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))


async def swap(versions: list[Path], folder: Path, port: int, server: psutil.Process) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    memory, seconds = [server.memory_info().rss >> 20], []
    for version in versions:
        manifest, start = read_manifest(version), time.perf_counter()
        for name in (manifest.contents, MANIFEST):
            (version / name).replace(folder / name)
        ask = b"GET /v1/model HTTP/1.1\r\nHost: localhost\r\n\r\n"
        while json.loads((await exchange(reader, writer, ask))[1])["fingerprint"] != manifest.fingerprint:
            await asyncio.sleep(0.1)
        seconds.append(time.perf_counter() - start)
        await asyncio.sleep(0.5)
        memory.append(server.memory_info().rss >> 20)
    print(f"MiB before, and after each swap: {memory}. A swap took {statistics.median(seconds):.1f} s (median).")


def describe(rate: float, latencies: list[float], statuses: Counter) -> str:
    p50, p99 = np.percentile(latencies, [50, 99])
    return f"{rate:,.0f} requests/s, p50 {p50:.1f} ms, p99 {p99:.1f} ms, statuses {dict(statuses)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    for name, default in (("seconds", 8), ("repeats", 3), ("swaps", 10), ("connections", 32)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(options.model, Path(scratch, "served"))
        model = wherenext.load(folder)
        versions = [shutil.copytree(folder, Path(scratch, str(number))) for number in range(options.swaps)]
        for version, place in zip(versions, model.places.ids, strict=False):
            wherenext.update(version, close=place)
        moment = int(model.visits.time.max())
        requests = [{"user": user, "time": moment} for user in islice(cycle(model.visits.users), BATCH_REQUESTS)]
        model.recommend_many(requests[: len(model.visits.users)])

        with subprocess.Popen([*COMMAND, "serve", folder, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
            try:
                port = int(server.stderr.readline().rpartition(":")[2])
                load, shares = Load(port, requests), []
                print("1 connection:", describe(*uvloop.run(load.during(asyncio.sleep(2), 1))))
                for _ in range(options.repeats):
                    start = time.perf_counter()
                    for first in range(0, len(requests), 1024):
                        model.recommend_many(requests[first : first + 1024])
                    in_process = len(requests) / (time.perf_counter() - start)
                    served = uvloop.run(load.during(asyncio.sleep(options.seconds), options.connections))
                    shares.append(served[0] / in_process)
                    print(f"In process {in_process:,.0f} requests/s. Served: {describe(*served)}")
                print(f"The server gives {statistics.median(shares):.0%} of the in-process rate (median).")
                if versions:
                    swaps = swap(versions, folder, port, psutil.Process(server.pid))
                    print("During the swaps:", describe(*uvloop.run(load.during(swaps, options.connections))))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
