import contextlib

import pytest
from cli.harness import Command
from cli.serve.serving import Server


@pytest.fixture(scope="session")
def vlm_serve(build_dir, tiny_vlm) -> Command:
    """With a tiny vision model, and short greedy answers unless a request says otherwise."""
    command = Command(build_dir / "bin" / "vlm-serve", env={"no_proxy": "127.0.0.1"})
    flags = ["--offline", "-t", 1, "-c", 1_000_000, "-n", 8, "--temp", 0, "--ignore-eos"]
    return command("-m", tiny_vlm, *flags)


@pytest.fixture(scope="module")
def server(vlm_serve):
    with Server(vlm_serve("--alias", "tiny")) as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    with server.client() as client:
        yield client


@pytest.fixture
def serve(vlm_serve):
    """Starts a server with flags of its own."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags, **env: stack.enter_context(Server(vlm_serve(*flags, **env)))
