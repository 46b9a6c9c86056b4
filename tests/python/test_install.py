"""pip, outside the checkout. The wheel that it makes for a git URL also serves as the wheel."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from python.questions import EXAMPLES
from support.programs import run
from support.sources import commit_sources

pytestmark = pytest.mark.full

QUICK_BUILD = ["cmake.build-type=None", "cmake.define.VLM_ISAS=portable"]
ASK = """
import sys, vlm
print(vlm.Model(sys.argv[1], precision="exact").ask("Hi", sys.argv[2], max_tokens=4).token_ids)
try:
    vlm.Model("owner/missing", offline=True)
except vlm.FileError as error:
    print("offline" in str(error))
print(all(sys.prefix in line for line in open("/proc/self/maps") if "libvlm" in line))
"""


def output(*command: object, **environment: object) -> str:
    done = run(*command, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder: Path, *arguments: object, **environment: object) -> Path:
    """Into a new virtual environment, whose Python it returns."""
    output(sys.executable, "-m", "venv", "--without-pip", folder)
    python = folder / "bin/python"
    output(sys.executable, "-m", "pip", "--python", python, "install", *arguments, **environment)
    return python


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pip")
    url = commit_sources(folder / "sources")
    # pip keeps the wheel only for a URL that names a commit.
    commit = subprocess.check_output(["git", "ls-remote", url, "HEAD"], text=True).split()[0]
    settings = [f"--config-settings={setting}" for setting in QUICK_BUILD]
    python = install(folder / "venv", f"git+{url}@{commit}", "--cache-dir", folder, *settings)
    shutil.rmtree(folder / "sources")
    return python


@pytest.fixture(scope="module")
def wheel(from_git):
    [wheel] = from_git.parents[2].glob("wheels/**/vlm-*.whl")
    return wheel


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("venv"), "--no-index", wheel)


@pytest.mark.parametrize("source", ["from_git", "from_wheel"])
def test_the_installed_package_answers(request, source, tiny_vlm, photo, vlm_run):
    flags = ["-m", tiny_vlm, "-p", "Hi", "--image", photo, "-n", 4, "--precision", "exact"]
    expected = vlm_run.json(*flags, env={"VLM_ISA": "portable"})["token_ids"]
    python = request.getfixturevalue(source)
    assert output(python, "-I", "-c", ASK, tiny_vlm, photo) == f"{expected}\nTrue\nTrue\n"


def test_the_wheel_serves_every_python_and_holds_only_the_package(wheel, vlm_run):
    version = output(vlm_run.program, "--version").split()[-1]
    assert wheel.name.startswith(f"vlm-{version}-py3-none-linux_")
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names} == {"vlm", f"vlm-{version}.dist-info"}
    assert "vlm/py.typed" in names
    assert any(name.startswith("vlm/native/licences/") for name in names)


def test_a_users_type_checker_accepts_the_examples(from_wheel, tmp_path):
    checks = """
from typing import Any, assert_type
assert_type(parsed, Receipt)
assert_type(chat.stream("Hi", schema={}).answer.parsed, Any)
model.ask("Hi", temp=1)  # type: ignore[call-arg]
model.ask("Hi", 7)  # type: ignore[arg-type]
"""
    (tmp_path / "user.py").write_text("".join(EXAMPLES) + checks)
    # Ray's own annotations would bring in PyTorch's, which take half a minute.
    (tmp_path / "mypy.ini").write_text("[mypy]\n[mypy-ray.*]\nfollow_imports = skip\n")
    [packages] = from_wheel.parents[1].glob("lib/*/site-packages")
    mypy = [sys.executable, "-m", "mypy", "--strict", "user.py"]
    output("env", "--chdir", tmp_path, *mypy, PYTHONPATH=packages)
