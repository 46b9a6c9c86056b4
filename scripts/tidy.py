"""Runs clang-tidy on each source file of an up-to-date build, skipping those that passed before."""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SETTINGS = Path(__file__).resolve().parents[1] / ".clang-tidy"

Entry = dict[str, str]


def inputs_digest(entry: Entry) -> str:
    """The object's time stands for its source and headers: a change to any rebuilds it."""
    words = shlex.split(entry["command"])
    built = Path(entry["directory"], words[words.index("-o") + 1]).stat().st_mtime_ns
    return hashlib.sha256(f"{SETTINGS.read_text()}{words}{built}".encode()).hexdigest()


def check(entry: Entry, folder: Path) -> bool:
    passed = folder / inputs_digest(entry)
    if passed.exists():
        return True
    command = ["clang-tidy", "--quiet", "-p", str(folder), entry["file"]]
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode != 0:
        print(run.stdout + run.stderr, end="", flush=True)
        return False
    passed.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that holds compile_commands.json")
    build: Path = parser.parse_args().build

    # A kernel is compiled once for each ISA, and clang-tidy would check it as many times.
    database = json.loads((build / "compile_commands.json").read_text())
    entries = list({entry["file"]: entry for entry in database}.values())
    # Qt's build writes sources of its own.
    entries = [entry for entry in entries if build.resolve() not in Path(entry["file"]).parents]
    folder = build / "tidy"
    folder.mkdir(exist_ok=True)
    (folder / "compile_commands.json").write_text(json.dumps(entries))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda entry: check(entry, folder), entries))
    print(f"{sum(results)} of {len(results)} files pass")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
