"""Times vlm-run's decode with and without drafts, on an answer that copies and on free prose.

python bench/speculation.py HuggingFaceTB/SmolLM2-135M-Instruct
"""

import argparse
import json
import statistics
import subprocess
from pathlib import Path
from typing import Any

PASSAGE = (
    "The lighthouse at Skarvik was built in 1874, after two fishing boats were lost on the reef in "
    "one winter. Its tower is of grey granite, quarried on the mainland and carried over on barges "
    "during three short summers. The first keeper lived there with his wife, four children and a "
    "goat, and wrote in the log every evening, noting the wind, the passing ships and how much oil "
    "the lamp had burned. Electricity arrived in 1931, and the last keeper left in 1986. Today the "
    "cottage is a small museum, open from May to September, and volunteers row visitors across "
    "when the sea is calm. The light itself still turns, once every twelve seconds, and can be "
    "seen from eighteen miles away on a clear night."
)
PROMPTS = {
    "copy": f"Repeat the following text exactly, word for word.\n\n{PASSAGE}",
    "story": "Write a story about a girl who finds a map in an old library.",
    "essay": "Explain why the seasons change, and how that affects farming.",
}


def answer(options: argparse.Namespace, prompt: str, draft: str) -> dict[str, Any]:
    command = [options.program, "-m", options.model, "-p", prompt, "--draft", draft, "--json"]
    # Sampling keeps a small model's prose from going round in circles, which lookup would like.
    temperature = "0" if PASSAGE in prompt else "0.8"
    command += ["-n", "160", "--temp", temperature, "--seed", "1", "--repeat-penalty", "1"]
    result: dict[str, Any] = json.loads(subprocess.check_output(command))
    return result


def speed(result: dict[str, Any]) -> float:
    return (len(result["token_ids"]) - 1) / float(result["timings"]["decode_s"])


def compare(options: argparse.Namespace, name: str) -> str:
    """Runs the two in pairs, whose order alternates, so that both meet the same machine."""
    pairs = []
    for index in range(options.pairs):
        order = ["off", options.draft][:: 1 if index % 2 else -1]
        results = {draft: answer(options, PROMPTS[name], draft) for draft in order}
        if results["off"]["token_ids"] != results[options.draft]["token_ids"]:
            raise SystemExit(f"drafts changed the answer to {name}")
        pairs.append((results["off"], results[options.draft]))
    ratios = sorted(speed(drafted) / speed(plain) for plain, drafted in pairs)
    last = pairs[-1][1]
    return (
        f"{name}: {len(last['token_ids'])} tokens, "
        f"{statistics.median(speed(plain) for plain, _ in pairs):.0f} a second without drafts, "
        f"{statistics.median(ratios):.2f}x with them ({ratios[0]:.2f} to {ratios[-1]:.2f}); "
        f"{last['timings']['accepted_tokens']} of {last['timings']['drafted_tokens']} accepted"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--draft", default="auto")
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--prompts", nargs="+", choices=PROMPTS, default=list(PROMPTS))
    parser.add_argument("--program", default=Path(__file__).parent.parent / "build/bin/vlm-run")
    options = parser.parse_args()
    for name in options.prompts:
        print(compare(options, name), flush=True)


if __name__ == "__main__":
    main()
