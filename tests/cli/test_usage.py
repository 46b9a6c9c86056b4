import re
import shlex
from pathlib import Path

import pytest
from cli.harness import Terminal


def test_version(program):
    assert re.fullmatch(r"vlm-run \d+\.\d+\.\d+\n", program("--version").output())


def test_help_and_manual_list_the_same_flags_and_all_exist(program):
    manual = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text()
    flags = set(re.findall(r"--[a-z][a-z-]+", program("--help").output()))
    assert len(flags) > 30
    for flag in flags:
        assert re.search(rf"{flag}\b", manual), flag
        assert f"no flag {flag}" not in program(flag, "--no-such-flag").run().stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "no question"),
        ("-p ''", "no question"),
        ("--image a.png", "no question"),
        ("--colour", "no flag --colour"),
        ("what is this", "'what' follows no flag"),
        ("-p", "--prompt"),
        ("-p x -m ''", "--model is empty"),
        ("-p x -n many", "--max-tokens takes a whole number"),
        ("-p x -n 0", "--max-tokens"),
        ("-p x -n 1.5", "--max-tokens"),
        ("-p x -c 99999999999", "--context"),
        ("-p x -t 100000", "--threads"),
        ("-p x --temp nan", "--temp"),
        ("-p x --temp -1", "--temp"),
        ("-p x --temp 0,7", "--temp"),
        ("-p x --top-p 1.5", "--top-p"),
        ("-p x --seed -2", "--seed"),
        ("-p x --stop ''", "--stop"),
        ("-p x --precision low", "fast, exact"),
        ("-p x --cache-format q4", "int8-hadamard"),
        ("-p x --thinking maybe", "auto, on, off"),
        ("-p x --reasoning-effort ''", "--reasoning-effort is empty"),
        ("-p x --reasoning-budget -2", "--reasoning-budget"),
        ("-p x --chat-template-kwargs {}", "--thinking"),
        ("-p x --downsample 8x", "4x, 16x"),
        ("-p x --draft-tokens 33", "from 0 to 32"),
        ("-p x --top-logprobs 3", "--json"),
        ("-p x --raw --system y", "--raw"),
        ("-p x -f prompt.txt", "--file"),
        ("-p x -m a -hf b/c", "--hf-repo"),
        ("-p x --image-max-tokens 64", "--max-slices"),
        ("-p x --images scans", "--output"),
        ("-p x --output o.jsonl", "--images"),
        ("-p x --captions", "--images"),
        ("-p x --images scans --output o.jsonl --image a.png", "--image"),
        ("--image -", "only once"),
        ("-p x --image - --image -", "only once"),
    ],
)
def test_bad_usage_is_one_line_and_status_2(program, arguments, cause):
    assert cause in program(*shlex.split(arguments)).failure(status=2)


def test_json_does_not_start_a_chat(program):
    with Terminal(program("--json")) as terminal:
        assert "need a --prompt" in terminal.finish(status=2)


def test_llama_cpp_spellings_mean_the_same(vlm, photo, tmp_path):
    second = tmp_path / "second.png"
    second.write_bytes(photo.read_bytes())
    ours = f"--system S --max-tokens 5 --context 900 --temp 1 --top-k 9 --seed 7 --image {photo}"
    theirs = "-sys S --n-predict 5 --ctx-size 900 --temperature 1 --top_k 9 -s 7 -t -1"
    expected = vlm("-p", "Hi", *ours.split(), "--image", second).answer()
    assert vlm("-p", "Hi", *theirs.split(), "--image", f"{photo},{second}").answer() == expected
    assert len(expected["token_ids"]) == 5


@pytest.mark.parametrize("flag", ["-ngl 99", "-ngl -1", "--jinja", "-fa", "-fa on", "-tb 4"])
def test_flags_that_cannot_apply_get_a_notice(vlm, flag):
    result = vlm(*flag.split(), "-p", "Hi").run()
    assert result.returncode == 0
    assert re.fullmatch(r"vlm-run: ignoring --[a-z-]+: .+\n", result.stderr)


@pytest.mark.parametrize("prompt", ["-hf", "--top_k", "--help", "[a,b]", "{}"])
def test_a_value_stays_text(vlm, prompt):
    assert vlm("-p", prompt).answer() == vlm.answer(prompt.encode())
