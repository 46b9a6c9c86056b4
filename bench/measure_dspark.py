#!/usr/bin/env python3
"""Times vlm-run with a drafter, with prompt lookup and with neither, taking turns.

The prompts are ones that train_dspark.py does not train on. The accepted length is the mean number
of tokens from a pass of the model.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from dspark_prompts import HELD_OUT
from rivals import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drafter", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--program", default=Path(__file__).parent.parent / "build/bin/vlm-run")
    parser.add_argument("--tokens", type=int, default=96)
    options = parser.parse_args()

    ways = {
        "off": ["off"],
        "lookup": ["lookup"],
        "DSpark": [options.drafter],
        "DSpark, whole blocks": [options.drafter, "--draft-tokens", 32],
    }
    command = [options.program, "-m", options.model, "-n", options.tokens, "--temp", 0, "--json"]
    print("| Prompts | `--draft` | Drafts accepted | Accepted length | Tokens/s | Speed |")
    print("|---|---|---|---|---|---|")
    for kind, prompts in HELD_OUT.items():
        answers: dict[str, list[Any]] = {way: [] for way in ways}
        for prompt in prompts:
            for way, flags in ways.items():
                answer = json.loads(run(*command, "-p", prompt, "--draft", *flags).stdout)
                answers[way].append(answer)
                if answer["token_ids"] != answers["off"][-1]["token_ids"]:
                    raise SystemExit(f"{way} changed the answer to {prompt!r}")

        tokens = sum(len(answer["token_ids"]) - 1 for answer in answers["off"])
        for way, some in answers.items():
            seconds, drafted, accepted = (
                sum(answer["timings"][key] for answer in some)
                for key in ("decode_s", "drafted_tokens", "accepted_tokens")
            )
            plain = sum(answer["timings"]["decode_s"] for answer in answers["off"])
            print(
                f"| {kind} | {way} | {accepted} of {drafted} | {tokens / (tokens - accepted):.2f} "
                f"| {tokens / seconds:.0f} | {plain / seconds:.2f}x |"
            )


if __name__ == "__main__":
    main()
