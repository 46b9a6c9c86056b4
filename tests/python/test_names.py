"""Hugging Face names, against a server on loopback."""

import signal

import pytest
import vlm
from cli.harness import PATIENCE_S, wait_until
from cli.servers import REPOSITORY, FileServer, Hub
from python.questions import SHORT, SHORT_FLAGS, as_json, python


@pytest.fixture
def hub(tiny_vlm, tmp_path, monkeypatch):
    with FileServer() as storage, Hub(storage) as hub:
        hub.publish({path.name: path.read_bytes() for path in tiny_vlm.iterdir()})
        environment = {
            "HF_ENDPOINT": hub.url,
            "HF_HOME": tmp_path,
            "HF_HUB_CACHE": tmp_path / "hub",
            "HF_HUB_OFFLINE": 0,
            "HF_TOKEN": "",
            "HF_TOKEN_PATH": "",
            "OLLAMA_MODELS": tmp_path / "ollama",
            "no_proxy": "127.0.0.1",
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, str(value))
        yield hub
        storage.released.set()


def test_a_name_is_downloaded_once_and_shared_with_vlm_run(hub, vlm_run):
    answer = vlm.Model(REPOSITORY, threads=1).ask("Hi", **SHORT)
    assert "model.safetensors" in hub.fetched()
    hub.requests.clear()
    expected = vlm_run.json("-m", REPOSITORY, "-p", "Hi", *SHORT_FLAGS)
    assert as_json(answer).items() <= expected.items()
    assert vlm.Model(f"hf.co/{REPOSITORY}", require_vision=True).info.has_vision
    assert hub.requests == []


def test_a_failure_has_the_words_of_vlm_run(hub, vlm_run):
    with pytest.raises(vlm.FileError) as caught:
        vlm.Model("owner/other")
    assert vlm_run.failure("-m", "owner/other", "-p", "Hi") == f"vlm-run: {caught.value}\n"


def test_offline_asks_nobody(hub):
    with pytest.raises(vlm.FileError, match="offline"):
        vlm.Model(REPOSITORY, offline=True)
    assert hub.requests == []


def test_ctrl_c_stops_a_download_which_then_resumes(hub, tmp_path):
    hub.storage.most_bytes = 1 << 20
    hub.storage.released.clear()
    with python(f"import vlm; vlm.Model({REPOSITORY!r})").start() as process:
        wait_until(lambda: hub.storage.requests)
        wait_until(lambda: any(path.stat().st_size for path in tmp_path.rglob("*.incomplete")))
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=PATIENCE_S)[1]
    hub.storage.most_bytes = None
    assert vlm.Model(REPOSITORY).info.has_vision
    assert hub.storage.requests[-1].offset > 0
