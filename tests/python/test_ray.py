"""A real Ray cluster, in which a worker is killed on the way."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
import vlm
from cli.harness import save_pages
from python.questions import EXAMPLES, ROOT
from support.programs import run

pytestmark = pytest.mark.full

# Long enough that both workers still have tasks when the first records arrive.
OPTIONS = {"max_tokens": 200, "ignore_eos": True, "top_logprobs": 1, "temperature": 1, "seed": 5}
FLAGS = ["-t", 1, "-n", 200, "--ignore-eos", "--top-logprobs", 1, "--temp", 1, "--seed", 5]


def make_folder(folder: Path) -> None:
    for seed in range(48):
        save_pages(folder / f"{seed % 3}" / f"{seed}.png", [seed])
    save_pages(folder / "pages.tiff", [50, 51])
    save_pages(folder / "pages.pdf", [52, 53])
    save_pages(folder / os.fsdecode(b"\xff.jpg"), [54])
    whole = save_pages(folder / "猫 no extension", [55], format="PNG").read_bytes()
    (folder / "cut.png").write_bytes(whole[:-40])
    (folder / "empty.jpg").touch()
    (folder / "bad.pdf").write_text("%PDF-1.4")
    (folder / "notes.txt").write_text("No picture.")
    (folder / "loop").symlink_to(folder)
    (folder / "dangling.png").symlink_to("nowhere")


def keep_ray_on_loopback(home: Path) -> dict[str, object]:
    # Without this file, Ray asks the clouds' metadata addresses where it is, even with usage
    # statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        "HOME": home,
        "RAY_TMPDIR": home,
        "RAY_USAGE_STATS_ENABLED": 0,
        "RAY_USAGE_STATS_REPORT_URL": "",  # Or Ray would report that the statistics are off.
        # On Linux too: Ray then takes 127.0.0.1, and looks for no route to a public DNS server.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,
    }


@pytest.fixture(scope="module")
def work(tiny_vlm, build_dir):
    """The folder in which the driver has run. Its name is short, for the sake of Ray's sockets."""
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        make_folder(work / "folder")
        save_pages(work / "scans/page.png", [1])
        # The tiny model stands in for the default one.
        repository = work / "hub" / f"models--{vlm.DEFAULT_MODEL.replace('/', '--')}"
        shutil.copytree(tiny_vlm, repository / "snapshots" / ("1" * 40))
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text("1" * 40)
        environment = keep_ray_on_loopback(work) | {
            "HF_HUB_CACHE": work / "hub",
            "HF_HUB_OFFLINE": 1,
            "PYTHONPATH": ROOT / "python",
            "VLM_BUILD_DIR": build_dir,
        }
        driver = [Path(__file__).with_name("ray_driver.py"), json.dumps(OPTIONS), EXAMPLES[-1]]
        done = run("env", "--chdir", work, sys.executable, *driver, env=environment)
        assert done.returncode == 0, done.stderr
        yield work


@pytest.fixture(scope="module")
def report(work):
    return json.loads((work / "report.json").read_text())


def comparable(records) -> list[dict]:
    ordered = sorted(records, key=lambda record: (record["image"], record.get("page") or 0))
    apart = {"timings", "fingerprint"}
    return [{k: v for k, v in r.items() if v is not None and k not in apart} for r in ordered]


def read_lines(*paths: Path) -> list[dict]:
    return [json.loads(line) for path in paths for line in path.read_bytes().splitlines()]


def test_the_records_are_those_of_one_machine(work, report, tiny_vlm, vlm_run):
    assert report["nodes"] == ["127.0.0.1"] * 2
    assert report["restarts"] == [0, 1]
    output = work / "one.jsonl"
    flags = ["-m", tiny_vlm, "-p", "What?", "--images", work / "folder", "--output", output]
    assert "4 of 58 images failed" in vlm_run.failure(*flags, *FLAGS)
    assert comparable(report["records"]) == comparable(read_lines(output))


def test_the_example_writes_its_records(work):
    [record] = read_lines(*(work / "answers").iterdir())
    assert (record["image"], record["error"]) == ("page.png", None)
    assert record["token_ids"]


def test_json_that_is_cut_short_is_an_error_record(report):
    [record] = comparable(report["cut_short"])
    assert "cut short after 2 tokens" in record["error"]
    assert "text" not in record


def test_a_refused_setting_ends_the_run(report):
    assert "top_p is 7" in report["refusal"]
