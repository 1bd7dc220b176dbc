"""Servers for the tests that `.ci/drivers` runs."""

import contextlib
import socket
import subprocess

import pymongo
import pytest
from pymongo.errors import OperationFailure


class Server:
    def __init__(self, process, uri, root):
        self.process, self.uri, self.root = process, uri, root
        self.port = int(self.uri.split(":")[-1].split("/")[0])

    def connect(self, **options):
        return pymongo.MongoClient(self.uri, **options)


@contextlib.contextmanager
def serving(*arguments):
    command = ["aggrow", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process, process.stdout.readline().split()[-1], arguments[-1])
        finally:
            process.terminate()
        assert process.wait() == 0


@pytest.fixture
def serve():
    """Starts a server with these arguments, of which the last is the folder."""
    with contextlib.ExitStack() as servers:
        yield lambda *arguments: servers.enter_context(serving(*arguments))


@pytest.fixture
def server(serve, tmp_path):
    return serve(tmp_path / "root")


@pytest.fixture
def db(server):
    with server.connect() as client:
        yield client.shop


@pytest.fixture
def code_of():
    """The code that a call fails with."""

    def code_of(call, *arguments, **options):
        with pytest.raises(OperationFailure) as failure:
            call(*arguments, **options)
        return failure.value.code

    return code_of


@pytest.fixture(scope="session")
def mongod(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = ["mongod", "--dbpath", tmp_path_factory.mktemp("mongod"), "--port", str(port), "--nounixsocket"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        server = Server(process, f"mongodb://127.0.0.1:{port}", None)
        try:
            with server.connect(serverSelectionTimeoutMS=300_000) as client:
                client.admin.command("ping")
            yield server
        finally:
            process.kill()
