"""Fixtures that every area's tests share."""

import os
import signal
from pathlib import Path

import pytest
from support.programs import VlmRun

ROOT = Path(__file__).resolve().parent.parent
TOKENIZER_FILES = ["tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--full", action="store_true", help="also run the slow tests")


def pytest_configure() -> None:
    # A shell starts background jobs with Ctrl-C ignored, and the tests that press it would hang.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [i for i in items if not i.get_closest_marker("full")]


@pytest.fixture(scope="session")
def build_dir() -> Path:
    return Path(os.environ.get("VLM_BUILD_DIR", ROOT / "build")).resolve()


@pytest.fixture(scope="session")
def vlm_run(build_dir: Path) -> VlmRun:
    return VlmRun(build_dir / "bin" / "vlm-run")


@pytest.fixture(scope="session")
def shared_images() -> Path:
    """Real pictures, kept beside the repository."""
    folder = ROOT.parent / "shared" / "images"
    if not folder.is_dir():
        pytest.skip("../shared/images is not there")
    return folder


def trained(repository: str, files: list[str]) -> Path:
    """The cached snapshot that holds the weights and `files`, downloading those it lacks."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for name in ["config.json", "model.safetensors", *files]:
        cached = try_to_load_from_cache(repository, name)
        path = cached if isinstance(cached, str) else hf_hub_download(repository, name)
    return Path(path).parent


@pytest.fixture(scope="session")
def smolvlm() -> Path:
    processor = ["chat_template.json", "preprocessor_config.json", "processor_config.json"]
    files = ["generation_config.json", *processor, *TOKENIZER_FILES]
    return trained("HuggingFaceTB/SmolVLM-256M-Instruct", files)


@pytest.fixture(scope="session")
def smollm2() -> Path:
    files = ["generation_config.json", *TOKENIZER_FILES]
    return trained("HuggingFaceTB/SmolLM2-135M-Instruct", files)


@pytest.fixture(scope="session")
def siglip() -> Path:
    return trained("google/siglip-so400m-patch14-384", ["preprocessor_config.json"])


@pytest.fixture(scope="session")
def tiny_text(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The folder of a Llama with random weights. Copy it before changing it."""
    from support.random_models import save_text_model

    folder = tmp_path_factory.mktemp("tiny-text")
    save_text_model(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_vlm(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The folder of a SmolVLM with random weights. Copy it before changing it."""
    from support.random_models import save_smolvlm

    folder = tmp_path_factory.mktemp("tiny-vlm")
    save_smolvlm(folder)
    return folder
