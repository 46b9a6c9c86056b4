import fcntl
import json
import os
import shutil
import signal

import pytest
from cli.harness import Terminal, picture, save_pages, wait_until


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate(["a.png", "b.jpg", "sub/c.png"]):
        save_pages(tmp_path / "scans" / name, [seed])
    return tmp_path / "scans"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.jsonl"


@pytest.fixture
def ask(vlm):
    return vlm("-p", "Describe.", "--top-logprobs", 1)


@pytest.fixture
def run(ask, folder, output):
    return ask("--images", folder, "--output", output)


def records(output):
    """Less their timings, so that two runs can be compared."""
    return [json.loads(line) | {"timings": None} for line in output.read_bytes().splitlines()]


def names(output):
    return [(record["image"], record.get("page")) for record in records(output)]


def test_each_page_gets_the_answer_that_it_gets_alone(ask, run, folder, output):
    save_pages(folder / "no extension", [3], format="WEBP")
    save_pages(folder / "sub" / "scan.tif", [4, 2])
    save_pages(folder / "letter.pdf", [5, 6])
    (folder / "notes.txt").write_text("not a picture")
    (folder / "._a.png").write_bytes(b"\0\5\26\7")
    (folder / "sub" / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.png")

    assert run.output() == ""
    by_name = dict(zip(names(output), records(output), strict=True))
    assert list(by_name) == [
        ("a.png", None),
        ("b.jpg", None),
        ("letter.pdf", 1),
        ("letter.pdf", 2),
        ("no extension", None),
        ("sub/c.png", None),
        ("sub/scan.tif", 1),
        ("sub/scan.tif", 2),
    ]
    for name in ["a.png", "no extension", "sub/c.png"]:
        assert ask("--image", folder / name).answer().items() <= by_name[name, None].items()
    assert by_name["sub/scan.tif", 2]["logprobs"] == by_name["sub/c.png", None]["logprobs"]
    assert len({str(record["logprobs"]) for record in by_name.values()}) == len(by_name) - 1


def test_names_that_are_not_utf8_stay_apart(run, folder, output):
    for seed, name in enumerate([b"\xe8.png", b"\xe9.png", 'я"\n.png'.encode()]):
        save_pages(folder / os.fsdecode(name), [seed])
    run.output()
    first = output.read_bytes()
    assert {"\\xe8.png", "\\xe9.png", 'я"\n.png'} < {name for name, _ in names(output)}
    run.output()
    assert output.read_bytes() == first


def test_bad_files_get_error_records_and_another_try(run, folder, output):
    (folder / "cut.jpg").write_bytes((folder / "b.jpg").read_bytes()[:-200])
    (folder / "empty.png").touch()
    (folder / "torn.pdf").write_bytes(b"%PDF-1.4\n")
    (folder / "gone.png").symlink_to("absent")
    for _ in range(2):
        assert "4 of 7 images failed" in run.failure()
        failed = [record for record in records(output) if "error" in record]
        assert [record["image"] for record in failed] == [
            "cut.jpg",
            "empty.png",
            "gone.png",
            "torn.pdf",
        ]
        assert not any("text" in record for record in failed)

    answers = {line for line in output.read_bytes().splitlines() if b'"error":' not in line}
    for record in failed:
        save_pages(folder / record["image"], [9], format="PNG")
    (folder / "absent").rename(folder / "gone.png")
    run.output()
    assert len(records(output)) == 7
    assert answers < set(output.read_bytes().splitlines())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes(run, folder, output, tmp_path, stop):
    for seed in range(60):
        save_pages(folder / f"{seed}.png", [seed])
    run = run("-n", 150)
    with run.start() as process:
        wait_until(lambda: output.exists() and b"\n" in output.read_bytes())
        process.send_signal(stop)
        assert process.wait() == -stop
    kept = output.read_bytes().split(b"\n")[:-1]
    assert 0 < len(kept) < 63

    run.output()
    run("--output", tmp_path / "whole.jsonl").output()
    assert records(output) == records(tmp_path / "whole.jsonl")
    assert set(kept) < set(output.read_bytes().splitlines())


def test_a_run_resumes_after_a_full_disk(run, output):
    run.output()
    expected = records(output)
    room = output.stat().st_size // 2
    output.unlink()
    assert f"cannot write {output}" in run.under("prlimit", f"--fsize={room}").failure()
    assert len(records(output)) == 1
    run.output()
    assert records(output) == expected


def test_a_run_resumes_from_a_cut_at_any_place(run, output):
    run.output()
    whole, expected = output.read_bytes(), records(output)
    line = whole.index(b"\n")
    for size in [0, 1, 9, 40, line - 1, line, line + 1, line + 2, len(whole) - 2, len(whole) - 1]:
        output.write_bytes(whole[:size])
        run.output()
        assert records(output) == expected, size


def test_an_output_that_an_editor_saved_resumes(run, output):
    run.output()
    expected = records(output)
    first, _, third = output.read_bytes().splitlines()
    output.write_bytes(b"\xef\xbb\xbf" + first + b"\r\n\r\n" + third)
    run.output()
    assert records(output) == expected


def test_only_new_and_changed_files_are_answered(run, folder, output):
    run.output()
    before = output.read_bytes().splitlines()
    save_pages(folder / "a.png", [7])
    save_pages(folder / "z.png", [8])
    (folder / "b.jpg").unlink()
    run.output()
    after = output.read_bytes().splitlines()
    assert [name for name, _ in names(output)] == ["a.png", "b.jpg", "sub/c.png", "z.png"]
    assert json.loads(after[0])["logprobs"] != json.loads(before[0])["logprobs"]
    assert after[1:3] == before[1:3]


def flip_bits_keeping_size_and_time(path, offset):
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0xFF]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_one_changed_byte_of_a_large_picture_is_noticed(run, folder, output):
    path = folder / "0.bmp"
    picture(0).resize((800, 600)).save(path)
    size = path.stat().st_size
    digests = set()
    for offset in [100, 50_000, size // 3, size - 1]:
        flip_bits_keeping_size_and_time(path, offset)
        run.output()
        digests.add(records(output)[0]["digest"])
    assert len(digests) == 4


def test_one_changed_byte_of_a_large_model_file_is_noticed(run, tiny_vlm, tmp_path):
    model = shutil.copytree(tiny_vlm, tmp_path / "model")
    with (model / "spare.model").open("wb") as file:
        file.truncate(40 << 20)
    run("-m", model).output()
    flip_bits_keeping_size_and_time(model / "spare.model", (40 << 20) - 1)
    assert "another model" in run("-m", model).failure()


def test_unlike_answers_are_not_mixed(run, tiny_vlm, output, tmp_path):
    run.output()
    before = output.read_bytes()
    model = shutil.copytree(tiny_vlm, tmp_path / "model")
    run("-m", model, "-t", 2).output()

    weights = bytearray((model / "model.safetensors").read_bytes())
    weights[-4] ^= 1
    (model / "model.safetensors").write_bytes(weights)
    save_pages(tmp_path / "elsewhere" / "a.png", [9])
    for change, cause in [
        (["-m", model], "another model"),
        (["-p", "Count."], "another prompt"),
        (["--system", ""], "another prompt"),
        (["-n", 9], "other settings"),
        (["--temp", 1], "other settings"),
        (["--stop", "."], "other settings"),
        (["--precision", "exact"], "other settings"),
        (["--images", tmp_path / "elsewhere"], "other images"),
    ]:
        assert cause in run(*change).failure()
    assert output.read_bytes() == before


def test_errors_alone_do_not_bind_the_settings(run, output):
    assert "3 of 3" in run("-c", 4).failure()
    run.output()
    assert len(records(output)) == 3


@pytest.mark.parametrize(
    "content", [b"notes", b"notes\n", b"[1]\n", b'{"image":"a.png","text":"mine"}\n', bytes(99)]
)
def test_a_strangers_file_is_left_alone(run, output, content):
    output.write_bytes(content)
    assert "choose another --output" in run.failure()
    assert output.read_bytes() == content


def test_runs_that_cannot_start(run, tiny_text, output, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "No such file" in run("--images", tmp_path / "absent").failure()
    assert "no images" in run("--images", tmp_path / "empty").failure()
    assert "text-only" in run("-m", tiny_text).failure()
    assert "regular file" in run("--output", "/dev/null").failure()
    assert not output.exists()
    with open(output, "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "another vlm-run" in run.failure()


def test_captions(run, folder, output):
    save_pages(folder / "scan.tif", [4, 5])
    (folder / "b.txt").write_text("mine")
    captions = ["a.txt", None, "scan.page1.txt", "scan.page2.txt", "sub/c.txt"]
    for _ in range(2):
        result = run("--captions").run()
        assert result.returncode == 0
        assert result.stderr.count("\n") == 1
        assert f"keeping {folder / 'b.txt'}" in result.stderr
        assert (folder / "b.txt").read_text() == "mine"
        for caption, record in zip(captions, records(output), strict=True):
            assert not caption or (folder / caption).read_bytes().decode() == record["text"]
        (folder / "a.txt").unlink()


def test_a_terminal_shows_the_time_left(run):
    with Terminal(run) as terminal:
        terminal.expect("[--------------------] 0/3")
        terminal.expect("[######--------------] 1/3, ")
        terminal.expect(" left")
        assert "3 answers in" in terminal.finish()
