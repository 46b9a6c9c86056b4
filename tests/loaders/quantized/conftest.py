import itertools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from support.programs import run


@dataclass
class Loaded:
    types: dict[str, str]
    values: dict[str, torch.Tensor]
    warnings: str


@dataclass
class Loader:
    """Saves checkpoints, and shows what the library's loader makes of them."""

    program: Path
    scratch: Path
    numbers: itertools.count

    def new_folder(self):
        folder = self.scratch / str(next(self.numbers))
        folder.mkdir()
        return folder

    def save(self, tensors, config, files=None, metadata=None):
        """`config` is the quantization_config, if any. `files` has other JSON files by name."""
        folder = self.new_folder()
        copies = {name: tensor.contiguous().clone() for name, tensor in tensors.items()}
        save_file(copies, folder / "model.safetensors", metadata)
        home = "quantization" if config and "mode" in config else "quantization_config"  # MLX
        for name, keys in ({"config.json": {home: config}} | (files or {})).items():
            (folder / name).write_text(json.dumps(keys))
        return folder

    def load(self, model):
        folder = self.new_folder()
        result = run(self.program, model, folder)
        assert result.returncode == 0, result.stderr
        loaded = Loaded({}, {}, result.stderr)
        for line in result.stdout.splitlines():
            name, loaded.types[name], shape = line.split(" ", 2)
            values = np.fromfile(folder / name, np.float32)
            loaded.values[name] = torch.from_numpy(values.reshape(json.loads(shape)))
        return loaded

    def read(self, *args, **options):
        return self.load(self.save(*args, **options))

    def refusal(self, *args, **options):
        result = run(self.program, self.save(*args, **options), self.new_folder())
        assert result.returncode == 1, result.stdout
        return result.stderr.splitlines()[-1]


@pytest.fixture
def loader(build_dir, tmp_path):
    return Loader(build_dir / "tests" / "probe-weights", tmp_path, itertools.count())
