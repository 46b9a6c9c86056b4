"""vlm-bench's reports. Nothing here depends on how fast the machine is."""

import json
import re
import sys
from pathlib import Path

import pytest
from support.programs import run
from support.references import GREEDY, draw_picture

QUICK = ("--benchmark_min_time=0.001", "--benchmark_format=json")


@pytest.fixture
def bench(build_dir, tmp_path):
    def output(*args):
        result = run(build_dir / "bin" / "vlm-bench", *args, env={"XDG_CONFIG_HOME": tmp_path})
        assert result.returncode == 0, result.stderr
        return result.stdout

    return output


def test_kernels_take_shapes_from_the_command_line(bench):
    flags = ("--shape", "96x256", "--format", "Q4_K", "--rows", 2, "--isa", "portable")
    results = json.loads(bench("kernels", *flags, *QUICK))["benchmarks"]
    assert [result["name"] for result in results] == [
        "eigen/f32/96x256/rows:2/portable/real_time",
        "stream/Q4_K/96x256/rows:2/portable/real_time",
    ]
    stream = results[1]
    assert stream["GOP/s"] * stream["best_ms"] * 1e6 == pytest.approx(2 * 2 * 96 * 256)
    assert stream["GB/s"] * stream["best_ms"] * 1e6 == pytest.approx(96 * 144)
    assert stream["limit%"] > 0


def test_kernels_take_shapes_from_a_model(bench, smollm2):
    names = bench("kernels", "-m", smollm2, "--benchmark_list_tests")
    assert "stream/BF16/1536x576/rows:1/" in names
    assert "unpack/BF16/576x1536/rows:690/" in names


def test_a_profile_has_a_table_and_a_trace(bench, tiny_vlm, tmp_path):
    table = bench("profile", "-m", tiny_vlm, "--prompt-tokens", 70, "--trace", tmp_path / "t.json")
    assert table.count("serial share") == 3
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert {"prefill/tokens:70", "attention", "stream"} <= {event["name"] for event in events}
    assert {event["ph"] for event in events} == {"X"}


def test_whole_requests_use_the_caches(bench, tiny_vlm, tmp_path):
    report = bench("follow-up", "-m", tiny_vlm, "--image", draw_picture(tmp_path, 300, 200))
    cached, total = map(int, re.search(r"(\d+) of (\d+) tokens", report).groups())
    assert total / 2 < cached < total
    rows = bench("memory", "-m", tiny_vlm, "--images", 20).splitlines()[1:]
    assert [int(row.split()[0]) for row in rows] == list(range(2, 21, 2))


def test_compare_tells_a_change_from_noise(bench, tmp_path):
    def write(name, times):
        runs = [
            {"run_name": work, "run_type": "iteration", "real_time": time}
            for work in times
            for time in times[work]
        ]
        (tmp_path / name).write_text(json.dumps({"benchmarks": runs}))
        return tmp_path / name

    before = write("a", {"steady": [10, 10.1, 9.9], "noisy": [10, 14, 6], "once": [1], "old": [1]})
    after = write("b", {"steady": [9, 9.1, 8.9], "noisy": [9, 13, 5], "once": [2]})
    lines = {line.split()[0]: line for line in bench("compare", before, after).splitlines()}
    assert "-10.0%" in lines["steady"] and lines["steady"].endswith("faster")
    assert lines["noisy"].endswith("same")
    assert "unknown" in lines["once"]
    assert lines["old"].endswith("only before")


def test_the_engine_loads_a_profile_and_answers_the_same(bench, vlm_run, tiny_vlm, tmp_path):
    picture = draw_picture(tmp_path, 300, 200)
    flags = ("-m", tiny_vlm, "--image", picture, "-p", "Hi", "-n", 4, "--top-logprobs", 3, *GREEDY)
    env = {"XDG_CONFIG_HOME": tmp_path}
    expected = vlm_run.json(*flags, env=env)["logprobs"]

    saved = bench("tune", "-m", tiny_vlm, "--prompt-tokens", 70).splitlines()[-1]
    profile = Path(saved.removeprefix("Saved "))
    knobs = profile.read_text().split()[::2]
    profile.write_text("".join(f"{knob} 1\n" for knob in knobs))
    assert vlm_run.json(*flags, env=env)["logprobs"] == expected

    profile.write_text(f"{knobs[0]} 0\n")
    assert str(profile) in vlm_run.failure("--json", *flags, env=env)


def test_rivals_are_set_beside_us_and_charted(build_dir, tiny_text, tmp_path):
    rival = f'other={sys.executable} -c \'print("{{\\"decode\\": 0.5}}")\''
    result = run(
        *(Path(sys.executable), Path(__file__).parents[2] / "bench" / "rivals.py", "Tiny"),
        *("--model", tiny_text, "--works", "decode", "--threads", 2, "--rounds", 2),
        *("--vlm", build_dir / "bin", "--command", rival),
        *("--results", tmp_path / "r.json", "--chart", tmp_path / "r.svg"),
    )
    assert result.returncode == 0, result.stderr
    decode = json.loads((tmp_path / "r.json").read_text())["Tiny"]["decode"]
    assert decode["other"] == [0.5, 0.5] and len(decode["vlm"]) == 2
    assert "x other" in (tmp_path / "r.svg").read_text()
