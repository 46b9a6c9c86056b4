from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from support.random_models import save_text_model


@dataclass(frozen=True)
class Target:
    folder: Path
    model: Any


@pytest.fixture(scope="session")
def target(tmp_path_factory):
    """A Qwen3 with random weights. Copy its folder before changing it."""
    folder = tmp_path_factory.mktemp("target")
    sizes = {"hidden_size": 64, "intermediate_size": 128, "head_dim": 16, "num_hidden_layers": 4}
    return Target(folder, save_text_model(folder, "qwen3", **sizes).requires_grad_(False))
