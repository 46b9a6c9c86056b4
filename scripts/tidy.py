"""Runs clang-tidy on each source file of an up-to-date build, skipping those that passed before.

Most of its time goes to the standard headers, so files are first checked several to a unit. If a
unit fails, its halves are tried, so a finding is always reported from its own file.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SETTINGS = Path(__file__).resolve().parents[1] / ".clang-tidy"
MOST_FILES_IN_A_UNIT = 12
# Roughly, a name that is declared outside any class or function. Missing one costs only time.
DECLARED_NAME = re.compile(
    r"^(?!namespace|TEST_CASE)[\w\[][^(={\n]*?[ *&](\w+)(?: final)? ?[(={:](?!:)", re.M
)
# Defining or undefining a macro makes clang-tidy forget which headers it has seen included.
FILE_SEPARATOR = "\n#undef VLM_NEXT_FILE\n"


@dataclass(frozen=True)
class Source:
    path: Path
    directory: str
    flags: tuple[str, ...]
    names: frozenset[str]
    stamp: Path
    """Exists once the file has passed."""

    @classmethod
    def of(cls, entry: dict[str, str], stamps: Path) -> "Source":
        path, words = Path(entry["file"]), shlex.split(entry["command"])
        output = words.index("-o")
        # The object's time stands for its source and headers: a change to any rebuilds it.
        built = Path(entry["directory"], words[output + 1]).stat().st_mtime_ns
        digest = hashlib.sha256(f"{SETTINGS.read_text()}{words}{built}".encode()).hexdigest()
        names = frozenset(DECLARED_NAME.findall(path.read_text()))
        return cls(path, entry["directory"], tuple(words[1:output]), names, stamps / digest)

    def fits(self, unit: list["Source"]) -> bool:
        return len(unit) < MOST_FILES_IN_A_UNIT and all(
            other.flags == self.flags and other.names.isdisjoint(self.names) for other in unit
        )


def gather(sources: list[Source]) -> list[list[Source]]:
    units: list[list[Source]] = []
    for source in sources:
        if unit := next(filter(source.fits, units), None):
            unit.append(source)
        else:
            units.append([source])
    return sorted(units, key=len, reverse=True)


def run_tidy(path: Path, like: Source, *flags: str) -> subprocess.CompletedProcess[str]:
    command = ["clang-tidy", "--quiet", f"--config-file={SETTINGS}", str(path), "--"]
    return subprocess.run(
        [*command, *like.flags, *flags], cwd=like.directory, capture_output=True, text=True
    )


def check(unit: list[Source]) -> None:
    if len(unit) == 1:
        run = run_tidy(unit[0].path, unit[0])
    else:
        with tempfile.NamedTemporaryFile("w", suffix=unit[0].path.suffix) as joined:
            joined.write(FILE_SEPARATOR.join(source.path.read_text() for source in unit))
            joined.flush()
            # One file's locals may shadow another's globals. The compiler checks each alone.
            run = run_tidy(Path(joined.name), unit[0], "-Wno-shadow")
    if run.returncode == 0:
        for source in unit:
            source.stamp.touch()
    elif len(unit) == 1:
        print(run.stdout + run.stderr, end="", flush=True)
    else:
        check(unit[: len(unit) // 2])
        check(unit[len(unit) // 2 :])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that holds compile_commands.json")
    build: Path = parser.parse_args().build.resolve()
    stamps = build / "tidy"
    stamps.mkdir(exist_ok=True)

    # A kernel is compiled once for each ISA, and Qt's build writes sources of its own.
    database = json.loads((build / "compile_commands.json").read_text())
    entries = {Path(entry["file"]): entry for entry in database}
    sources = [
        Source.of(entry, stamps) for path, entry in entries.items() if build not in path.parents
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(check, gather([each for each in sources if not each.stamp.exists()])))
    passed = sum(source.stamp.exists() for source in sources)
    print(f"{passed} of {len(sources)} files pass")
    return 0 if passed == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
