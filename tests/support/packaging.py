"""Runs build tools, and the programs that they make."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.sources import ROOT

ASK_SOURCE = ROOT / "examples" / "c" / "ask.c"
QUESTION = "What is this?"
# A build without the other ISAs must give the same tokens.
PORTABLE = {"VLM_ISA": "portable"}


def call(*command, env=None, cwd=None) -> str:
    """The output of a command that must succeed."""
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    result = subprocess.run(list(map(str, command)), env=environment, cwd=cwd, capture_output=True)
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")
    return result.stdout.decode()


def cmake_build(source: Path, build: Path, *options, env=None) -> None:
    call("cmake", "-G", "Ninja", "-S", source, "-B", build, *options, env=env)
    call("cmake", "--build", build, "--parallel", len(os.sched_getaffinity(0)), env=env)


def copy_out(source: Path, folder: Path) -> Path:
    """A copy that cannot lean on the rest of the checkout."""
    return shutil.copytree(source, folder / source.name)


def pkg_config(prefix: Path, module: str) -> list[str]:
    [file] = prefix.rglob(f"{module}.pc")
    env = {"PKG_CONFIG_PATH": file.parent}
    return call("pkg-config", "--cflags", "--libs", module, env=env).split()


def library_folder(prefix: Path) -> Path:
    [library] = prefix.rglob("libvlm.a")
    return library.parent


def loaded_libraries(program: Path) -> dict[str, Path]:
    """Direct and indirect."""
    found = re.findall(r"(\S+) => (.+) \(0x", call("ldd", program))
    return {name.split(".so")[0]: Path(path).resolve() for name, path in found}


@dataclass(frozen=True)
class Question:
    """A model, a picture, and what the build's own vlm-run answers."""

    model: Path
    picture: Path
    answer: str

    @property
    def arguments(self) -> list:
        """For the C example."""
        return [self.model, self.picture, QUESTION]

    def check_example(self, program: Path, env=None) -> None:
        assert call(program, *self.arguments, env=PORTABLE | (env or {})) == self.answer + "\n"

    def check_programs(self, prefix: Path) -> None:
        flags = ["-m", self.model, "--image", self.picture, "-p", QUESTION]
        answer = call(prefix / "bin" / "vlm-run", *flags, env=PORTABLE)
        assert answer.rstrip("\n") == self.answer.rstrip("\n")
        for name in ("vlm-run", "vlm-inspect", "vlm-serve"):
            assert name in call(prefix / "bin" / name, "--help")
            assert loaded_libraries(prefix / "bin" / name)["libvlm"].is_relative_to(prefix)
