"""Times one question through vlm-run, a C program and the Python package, taking turns.

Each is a new process that streams its answer to a pipe, and one clock outside times them all.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PROMPT = "Describe this picture in detail."
IMPORTED = b"\0"

C_CLIENT = r"""
#include <stdio.h>
#include <stdlib.h>
#include <vlm/vlm.h>

static bool print(const char* text, size_t size, void* user) {
  return fwrite(text, 1, size, user) == size && fflush(user) == 0;
}

int main(int argc, char** argv) {
  vlm_engine_options options;
  vlm_engine_options_init(&options, sizeof options);
  options.model = argv[1];
  options.draft = "off";
  const vlm_part parts[] = {vlm_image_file_part(argv[2]), vlm_text_part(argv[3])};
  const vlm_message message = vlm_make_message("user", parts, 2);
  vlm_request request;
  vlm_request_init(&request, sizeof request);
  request.messages = &message;
  request.message_count = 1;
  request.max_tokens = atoi(argv[4]);
  request.temperature = 0;
  request.ignore_eos = true;
  request.on_text = print;
  request.user = stdout;
  vlm_engine* engine;
  vlm_result* result;
  return vlm_engine_create(&options, &engine) || vlm_generate(engine, &request, &result) ||
         !print("\n", 1, stdout);
}
"""

PYTHON_CLIENT = r"""
import sys, vlm
print(end="\0", flush=True)
name, image, prompt, tokens = sys.argv[1:]
model = vlm.Model(name, draft="off")
for piece in model.stream(prompt, image, max_tokens=int(tokens), temperature=0, ignore_eos=True):
    print(piece, end="", flush=True)
print(flush=True)
"""


class Run(NamedTuple):
    text: bytes
    start_s: float
    """Starting Python and importing the package, which `first_token_s` leaves out."""
    first_token_s: float
    decode_s: float


def run(command: list[object], environment: dict[str, str]) -> Run:
    launched = started = time.perf_counter()
    text = b""
    arrivals = []
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdout=subprocess.PIPE, bufsize=0, env=environment) as process:
        assert process.stdout
        while piece := process.stdout.read(1 << 16):
            if piece == IMPORTED:
                started = time.perf_counter()
            else:
                arrivals.append(time.perf_counter())
                text += piece
    if process.returncode != 0:
        raise SystemExit(f"{words[0]} failed")
    return Run(text.strip(), started - launched, arrivals[0] - started, arrivals[-1] - arrivals[0])


def compile_client(folder: Path, libraries: Path) -> Path:
    program = folder / "client"
    link = [f"-L{libraries}", "-lvlm", f"-Wl,-rpath,{libraries}"]
    command = ["cc", "-O2", f"-I{ROOT}/include", "-o", str(program), "-x", "c", "-", *link]
    subprocess.run(command, input=C_CLIENT, text=True, check=True)
    return program


def report(runs: dict[str, list[Run]], tokens: int) -> None:
    rounds = len(runs["vlm-run"])
    print(f"Medians of {rounds}; in brackets, the median ratio to vlm-run in the same round.")
    for name, own in runs.items():
        pairs = list(zip(own, runs["vlm-run"], strict=True))
        print(
            f"{name:8}"
            f" first token {statistics.median(run.first_token_s for run in own):.3f} s"
            f" ({statistics.median(a.first_token_s / b.first_token_s for a, b in pairs):.3f}),"
            f" {(tokens - 1) / statistics.median(run.decode_s for run in own):.1f} tok/s"
            f" ({statistics.median(b.decode_s / a.decode_s for a, b in pairs):.3f}),"
            f" after a start of {statistics.median(run.start_s for run in own):.3f} s",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--image", type=Path, default=ROOT / "examples/receipt.png")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    options = parser.parse_args()

    build = options.build.resolve()
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python"), "VLM_BUILD_DIR": str(build)}
    question = [options.model, options.image, PROMPT, options.tokens]
    flags = ["-m", options.model, "--image", options.image, "-p", PROMPT, "-n", options.tokens]
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            "vlm-run": [build / "bin/vlm-run", *flags, "--temp=0", "--ignore-eos", "--draft=off"],
            "C": [compile_client(Path(folder), build / "lib"), *question],
            "Python": [sys.executable, "-c", PYTHON_CLIENT, *question],
        }
        expected = run(commands["vlm-run"], environment).text  # It also warms the page cache.
        runs: dict[str, list[Run]] = {name: [] for name in commands}
        order = list(commands)
        for _ in range(options.rounds):
            for name in order:
                runs[name].append(run(commands[name], environment))
                if runs[name][-1].text != expected:
                    raise SystemExit(f"{name} gave another answer")
            order.append(order.pop(0))
            report(runs, options.tokens)


if __name__ == "__main__":
    main()
