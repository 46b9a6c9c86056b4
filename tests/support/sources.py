"""For tests that build the project as another project would get it."""

import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def commit_sources(folder: Path) -> str:
    """Makes a git repository of the working tree, changes included, and returns its URL."""
    git = ["git", f"--git-dir={folder}", f"--work-tree={ROOT}"]
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    subprocess.run(["git", "init", "--quiet", "--bare", "-b", "main", folder], check=True)
    subprocess.run([*git, "add", "--all"], cwd=ROOT, check=True)
    subprocess.run([*git, *author, "commit", "--quiet", "--no-gpg-sign", "-m", "vlm"], check=True)
    return folder.as_uri()


def ccache_environment(base: Path) -> dict[str, str]:
    """Lets CMake builds under `base` reuse an earlier run's objects, if ccache is installed."""
    if not shutil.which("ccache"):
        return {}
    return {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": str(base)}
