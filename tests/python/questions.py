"""Settings that the tests share, and a way to run a script of their own."""

import re
import sys
from pathlib import Path

from cli.harness import Command

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = re.findall("```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
SHORT = {"max_tokens": 8, "ignore_eos": True, "top_logprobs": 2}
SHORT_FLAGS = ["-t", 1, "-n", 8, "--ignore-eos", "--top-logprobs", 2]
ENDLESS = {"max_tokens": 0, "ignore_eos": True}


def python(script: str, *arguments: object) -> Command:
    """Sees the package in the source tree."""
    return Command(sys.executable, "-c", script, *arguments, env={"PYTHONPATH": ROOT / "python"})


def as_json(answer) -> dict:
    """The keys of vlm-run's JSON that do not change from run to run."""
    keys = ["text", "reasoning", "finish_reason", "prompt_ids", "token_ids"]
    logprobs = [[entry._asdict() for entry in step] for step in answer.logprobs]
    return {key: getattr(answer, key) for key in keys} | {"logprobs": logprobs}
