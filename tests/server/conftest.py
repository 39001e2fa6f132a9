import shutil
import socket
from contextlib import ExitStack
from threading import Thread

import httpx
import pytest
import uvicorn

from wherenext.server.app import create_app


def start(stack, folder, token=None):
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    server = uvicorn.Server(uvicorn.Config(create_app(folder, token), log_config=None))
    thread = Thread(target=server.run, args=([listener],))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    thread.start()
    stack.callback(thread.join)
    stack.callback(setattr, server, "should_exit", True)
    return stack.enter_context(httpx.Client(base_url=url, timeout=None, trust_env=False))


@pytest.fixture(scope="module")
def client(model_folder):
    """A client of a real server of the session's model."""
    with ExitStack() as stack:
        yield start(stack, model_folder)


@pytest.fixture
def serve():
    """Serve a folder for one test, and return a client."""
    with ExitStack() as stack:
        yield lambda folder, token=None: start(stack, folder, token)


@pytest.fixture
def folder(model_folder, tmp_path):
    return shutil.copytree(model_folder, tmp_path / "model")
