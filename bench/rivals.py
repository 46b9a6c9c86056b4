"""Times vlm beside its rivals, taking turns, and draws the chart.

Results are added to a JSON file under a title, so that one chart can hold several models.
"""

import argparse
import json
import re
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

PROMPT = "What animal is this, and what is it wearing?"
PROMPT_TOKENS = 690
ANSWER_TOKENS = 32
BATCH = 8
FOLDER_TOKENS = 128
UNITS = {
    "first token": "s",
    "view": "s",
    "prefill": "tok/s",
    "decode": "tok/s",
    "batch": "tok/s",
    "folder": "images/h",
}

Figures = dict[str, float]
Results = dict[str, dict[str, dict[str, list[float]]]]
"""By title, work and engine: a figure from each round."""


@dataclass(frozen=True)
class Task:
    model: Path
    projector: Path | None
    image: Path | None
    photos: Path | None
    rival_photos: int
    threads: int
    works: list[str]

    def text_flags(self) -> list[object]:
        return ["-m", self.model, "-t", self.threads]

    def vision_flags(self) -> list[object]:
        return [*self.text_flags(), *(["--mmproj", self.projector] if self.projector else [])]

    def first_token_flags(self) -> list[object]:
        return [*self.vision_flags(), "--image", self.image, "-p", PROMPT, "-n", 1, "--temp", 0]

    def folder_flags(self) -> list[object]:
        return [*self.vision_flags(), "-n", FOLDER_TOKENS, "--ignore-eos", "--temp", 0]


def run(*command: object) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    done = subprocess.run(
        words, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if done.returncode != 0:
        raise SystemExit(f"{shlex.join(words)} failed:\n{done.stderr[-2000:]}")
    return done


def timed(*command: object) -> tuple[float, str]:
    """From the start of the process to its end, and all that it printed."""
    start = time.perf_counter()
    done = run(*command)
    return time.perf_counter() - start, done.stdout + done.stderr


def time_vlm(folder: Path, task: Task) -> Figures:
    figures = {}
    if "first token" in task.works:
        figures["first token"], _ = timed(folder / "vlm-run", *task.first_token_flags())
    if "folder" in task.works:
        with tempfile.TemporaryDirectory() as scratch:
            records = Path(scratch, "records.jsonl")
            # Random weights repeat themselves, which would flatter prompt lookup.
            flags = ["--images", task.photos, "--output", records, "-p", PROMPT, "--draft", "off"]
            seconds, _ = timed(folder / "vlm-run", *task.folder_flags(), *flags)
            figures["folder"] = 3600 * len(records.read_text().splitlines()) / seconds
    phases = {
        "view": "view/",
        "prefill": "prefill/",
        "decode": "decode/context:16/batch:1/",
        "batch": f"decode/context:16/batch:{BATCH}/",
    }
    wanted = {work: phases[work] for work in task.works if work in phases}
    if not wanted:
        return figures
    output = run(
        *(folder / "vlm-bench", "model", *task.vision_flags()),
        *("--prompt-tokens", PROMPT_TOKENS, "--context", 16, "--batch", 1, BATCH),
        "--benchmark_filter=" + "|".join(wanted.values()),
        "--benchmark_format=json",
    ).stdout
    for result in json.loads(output)["benchmarks"]:
        # The mean, as the rivals report, in place of the best run.
        rate = result["items/s"] * result["best_ms"] / result["real_time"]
        for work, prefix in wanted.items():
            if result["name"].startswith(prefix):
                figures[work] = 1 / rate if UNITS[work] == "s" else rate
    return figures


def time_chat(program: Path, task: Task, photos: list[Path]) -> float:
    """Seconds for llama.cpp's chat to answer about each photo, once it has loaded."""
    command = [str(word) for word in (program, *task.folder_flags(), "-c", 2048)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as chat:

        def say(line: str) -> None:
            assert chat.stdin and chat.stdout
            chat.stdin.write(line.encode())
            chat.stdin.flush()
            reply = b""
            while not reply.endswith(b"\n> "):
                if not (byte := chat.stdout.read(1)):
                    raise SystemExit(f"{program} ended after: {reply[-200:]!r}")
                reply += byte

        say("")
        start = time.perf_counter()
        for photo in photos:
            for line in (f"/image {photo}", PROMPT, "/clear"):
                say(line + "\n")
        chat.kill()
        return time.perf_counter() - start


def time_llama_cpp(folder: Path, task: Task) -> Figures:
    """llama.cpp or a fork of it. Works whose program is not in `folder` are left out."""
    figures = {}
    if "first token" in task.works and (program := folder / "llama-mtmd-cli").exists():
        flags = ["-c", 2048, "--no-warmup"]
        figures["first token"], log = timed(program, *task.first_token_flags(), *flags)
        if views := re.findall(r"encod\w+ (?:done )?in (\d+) ms", log):
            figures["view"] = statistics.median(map(int, views)) / 1000
    if "folder" in task.works and task.photos and (program := folder / "llama-mtmd-cli").exists():
        photos = sorted(task.photos.iterdir())[: task.rival_photos]
        figures["folder"] = 3600 * len(photos) / time_chat(program, task, photos)
    prompt = PROMPT_TOKENS if "prefill" in task.works else 0
    answer = ANSWER_TOKENS if "decode" in task.works else 0
    if prompt or answer:
        flags = ["-p", prompt, "-n", answer, "-r", 1, "-o", "json"]
        output = run(folder / "llama-bench", *task.text_flags(), *flags).stdout
        for result in json.loads(output[output.index("[") :]):
            figures["prefill" if result["n_prompt"] else "decode"] = result["avg_ts"]
    if "batch" in task.works and (program := folder / "llama-batched-bench").exists():
        flags = ["-c", 2048, "-npp", 16, "-ntg", 16, "-npl", BATCH, "--output-format", "jsonl"]
        output = run(program, *task.text_flags(), *flags).stdout
        figures["batch"] = json.loads(output[output.index("{") :].splitlines()[0])["speed_tg"]
    return figures


def time_command(command: str) -> Figures:
    figures: Figures = json.loads(run(*shlex.split(command)).stdout.splitlines()[-1])
    return figures


def ratios(results: Results) -> list[tuple[str, str, float, float, float]]:
    """For each rival in each work: a label, its name, its median, ours, and how far we lead."""
    rows = []
    for title, works in results.items():
        for work, engines in works.items():
            ours = statistics.median(engines["vlm"])
            for rival in (name for name in engines if name != "vlm"):
                theirs = statistics.median(engines[rival])
                lead = theirs / ours if UNITS[work] == "s" else ours / theirs
                rows.append((f"{title}: {work}, {UNITS[work]}", rival, theirs, ours, lead))
    return rows


def draw(results: Results, machine: str, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    rows = ratios(results)
    rivals = list(dict.fromkeys(row[1] for row in rows))
    figure = Figure(figsize=(9, 1 + 0.26 * len(rows)), layout="constrained")
    axes = figure.subplots()
    colours = [f"C{rivals.index(row[1])}" for row in rows]
    bars = axes.barh(range(len(rows)), [row[4] for row in rows], color=colours)
    axes.bar_label(bars, [f"{row[4]:.1f}x {row[1]}" for row in rows], padding=3)
    axes.set_yticks(range(len(rows)), [row[0].rpartition(",")[0] for row in rows])
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xmargin(0.25)
    axes.set_ymargin(0.01)
    axes.invert_yaxis()
    axes.set_xlabel(f"vlm's speed over the rival's\n{machine}")
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "vlm"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def named(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("title", help="names these results in the chart")
    add("--model", type=Path, required=True, help="a GGUF file")
    add("--mmproj", type=Path)
    add("--image", type=Path, help="for the first token")
    add("--photos", type=Path, help="a folder that holds only photos")
    add("--rival-photos", type=int, default=8, help="how many a rival answers, one after another")
    add("--works", nargs="+", choices=UNITS, default=list(UNITS))
    add("--vlm", type=Path, default=Path(__file__).parents[1] / "build" / "bin", metavar="FOLDER")
    rival: dict[str, Any] = {"type": named, "action": "append", "default": []}
    add("--llama-cpp", **rival, metavar="NAME=FOLDER", help="the programs of llama.cpp or a fork")
    add("--command", **rival, metavar="NAME=COMMAND", help='ends by printing {"WORK": FIGURE}')
    add("--threads", type=int, required=True)
    add("--rounds", type=int, default=3)
    add("--results", type=Path, default=Path("rivals.json"))
    add("--chart", type=Path, default=Path("rivals.svg"))
    arguments = parser.parse_args()
    if "first token" in arguments.works and not arguments.image:
        parser.error("the first token needs --image")
    if "folder" in arguments.works and not arguments.photos:
        parser.error("the folder needs --photos")
    return arguments


def main() -> None:
    args = parse_arguments()
    task = Task(
        args.model,
        args.mmproj,
        args.image,
        args.photos,
        args.rival_photos,
        args.threads,
        args.works,
    )
    engines: dict[str, Callable[[], Figures]] = {"vlm": partial(time_vlm, args.vlm, task)}
    for name, folder in args.llama_cpp:
        engines[name] = partial(time_llama_cpp, Path(folder), task)
    for name, command in args.command:
        engines[name] = partial(time_command, command)

    measured: dict[str, dict[str, list[float]]] = {work: {} for work in task.works}
    for _ in range(args.rounds):
        for name, measure in engines.items():
            for work, figure in measure().items():
                if work in measured:
                    measured[work].setdefault(name, []).append(round(figure, 3))

    results: Results = json.loads(args.results.read_text()) if args.results.exists() else {}
    results.setdefault(args.title, {}).update(measured)
    args.results.write_text(json.dumps(results, indent=1) + "\n")
    for label, rival, theirs, ours, lead in ratios({args.title: measured}):
        print(f"{label:50} vlm {ours:8.2f}  {rival:>14} {theirs:8.2f}  {lead:5.2f}x")
    limits = run(args.vlm / "vlm-bench", "limits", "-t", task.threads).stdout
    print(limits)
    draw(results, limits.splitlines()[0], args.chart)


if __name__ == "__main__":
    main()
