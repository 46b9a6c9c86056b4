"""llama.cpp's own converters, from the source tree that LLAMA_CPP_SOURCE names."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import pytest

# The converter knows a tokenizer by the hash of its output, so it would refuse a made-up one.
# For DeepSeek V3.2 it also demands add_bos_token, which transformers drops as it loads.
DRIVER = """
import json, sys
import convert_hf_to_gguf
from conversion.base import TextModel
from conversion.deepseek import DeepseekV32Model
DeepseekV32Model.set_vocab = TextModel._set_vocab_gpt2
splitter, commands = sys.argv[1:]
TextModel.get_vocab_base_pre = lambda *_: splitter
for sys.argv[1:] in json.loads(commands):
    convert_hf_to_gguf.main()
"""


def source_tree() -> Path:
    """Skips the test without one."""
    if "LLAMA_CPP_SOURCE" not in os.environ:
        pytest.skip("LLAMA_CPP_SOURCE is not set")
    return Path(os.environ["LLAMA_CPP_SOURCE"])


def run_python(*args: object) -> None:
    """With llama.cpp's own modules, which are newer than the published gguf."""
    source = source_tree()
    paths = os.pathsep.join([str(source / "gguf-py"), str(source)])
    env = os.environ | {"PYTHONPATH": paths, "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, *map(str, args)]
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr[-3000:]


def convert(*commands: Sequence[object], splitter: str = "qwen2") -> None:
    """Runs convert_hf_to_gguf.py with each list of arguments, in one process."""
    run_python("-c", DRIVER, splitter, json.dumps([list(map(str, words)) for words in commands]))
