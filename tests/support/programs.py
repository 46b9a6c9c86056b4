"""Runs the built programs as a user would."""

import json
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Environment = Mapping[str, object]


def run(
    program: Path, *args: object, env: Environment | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs to the end with no input. `env` adds to this process's environment."""
    return subprocess.run(
        [program, *map(str, args)],
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )


@dataclass(frozen=True)
class VlmRun:
    program: Path

    def json(self, *args: object, env: Environment | None = None) -> dict[str, Any]:
        """The answer of a run that must succeed."""
        result = run(self.program, "--json", *args, env=env)
        assert result.returncode == 0, result.stderr
        answer: dict[str, Any] = json.loads(result.stdout)
        return answer

    def failure(self, *args: object, env: Environment | None = None) -> str:
        """The message of a run that must end with status 1, one line and no answer."""
        result = run(self.program, *args, env=env)
        assert (result.returncode, result.stdout) == (1, ""), result.stderr
        assert len(result.stderr.splitlines()) == 1, result.stderr
        return result.stderr
