import pytest
from cli.harness import Command, save_pages
from cli.servers import FileServer


@pytest.fixture
def program(vlm_run, tmp_path) -> Command:
    """vlm-run, cut off from the user's models and token, and from the network."""
    environment = {
        "HF_HOME": tmp_path / "hf",
        "HF_HUB_CACHE": tmp_path / "hf" / "hub",
        "HF_HUB_OFFLINE": 1,
        "HF_TOKEN": "",
        "HF_TOKEN_PATH": "",
        "OLLAMA_MODELS": tmp_path / "ollama",
        "no_proxy": "127.0.0.1",
    }
    return Command(vlm_run.program, env=environment)


@pytest.fixture
def vlm(program, tiny_vlm) -> Command:
    """With a tiny vision model, and short greedy answers."""
    return program("-m", tiny_vlm, "-t", 1, "-n", 8, "--temp", 0, "--ignore-eos")


@pytest.fixture
def photo(tmp_path):
    return save_pages(tmp_path / "photo.png", [1])


@pytest.fixture
def web():
    with FileServer() as server:
        yield server
        server.released.set()
