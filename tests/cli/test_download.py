import fcntl
import signal

import pytest
from cli.harness import Terminal, wait_until
from cli.servers import REPOSITORY, Hub
from huggingface_hub import hf_hub_download, scan_cache_dir

WEIGHTS = "model.safetensors"
CLUTTER = {"README.md": b"# Tiny", "onnx/config.json": b"{}", "adapter.safetensors": b"?"}


@pytest.fixture
def hub(web, tiny_vlm):
    with Hub(web) as hub:
        hub.publish({path.name: path.read_bytes() for path in tiny_vlm.iterdir()} | CLUTTER)
        yield hub


@pytest.fixture
def question(vlm):
    return vlm("-p", "Hi")


@pytest.fixture
def fetch(question, hub):
    return question("-m", REPOSITORY, HF_ENDPOINT=hub.url + "/", HF_HUB_OFFLINE=0)


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "hf" / "hub"


@pytest.fixture
def blob(hub, cache):
    return cache / "models--owner--tiny" / "blobs" / hub.entry(WEIGHTS)["lfs"]["oid"]


@pytest.fixture
def partial(blob):
    return blob.with_suffix(".incomplete")


def test_it_fetches_what_is_needed_and_then_works_offline(question, fetch, hub):
    expected = question.answer()
    assert fetch.answer() == expected
    assert WEIGHTS in hub.fetched()
    assert not hub.fetched() & set(CLUTTER)

    hub.requests.clear()
    for name in [REPOSITORY, f"hf.co/{REPOSITORY}", f"https://huggingface.co/{REPOSITORY}"]:
        assert fetch("-m", name).answer() == expected
    assert fetch("--offline").answer() == expected
    assert hub.requests == []


def test_the_python_client_accepts_the_cache(fetch, hub, cache):
    fetch.output()
    report = scan_cache_dir(cache)
    assert report.warnings == []
    assert [(repo.repo_id, set(repo.refs)) for repo in report.repos] == [(REPOSITORY, {"main"})]
    path = hf_hub_download(REPOSITORY, WEIGHTS, cache_dir=cache, local_files_only=True)
    with open(path, "rb") as weights:
        assert weights.read() == hub.files[WEIGHTS]


def test_a_snapshot_with_gaps_is_completed(fetch, hub, cache):
    fetch.output()
    tokenizer = next(cache.glob("*/snapshots/*/tokenizer.json"))
    tokenizer.resolve().unlink()
    tokenizer.unlink()
    hub.requests.clear()
    fetch.output()
    assert hub.fetched() == {"tokenizer.json"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_stopped_download_resumes(question, fetch, web, partial, stop, honours_ranges):
    web.most_bytes = 5000
    web.released.clear()
    with fetch.start() as process:
        wait_until(lambda: partial.exists() and partial.stat().st_size == 5000)
        process.send_signal(stop)
        assert process.wait() == -stop
    assert "--offline" in fetch("--offline").failure()

    web.most_bytes, web.honours_ranges = None, honours_ranges
    assert fetch.answer() == question.answer()
    assert [request.offset for request in web.requests] == [0, 5000]
    assert not partial.exists()


def test_a_connection_that_keeps_breaking_is_resumed(fetch, hub, web):
    web.most_bytes = len(hub.files[WEIGHTS]) // 3 + 1
    fetch.output()
    assert [request.offset // web.most_bytes for request in web.requests] == [0, 1, 2]


def test_a_connection_that_brings_nothing_is_a_failure(fetch, web):
    web.most_bytes = 0
    assert "run the command again" in fetch.failure()


def test_a_download_resumes_after_a_full_disk(fetch, hub, web):
    room = len(hub.files[WEIGHTS]) - 1
    assert "cannot write" in fetch.under("prlimit", f"--fsize={room}").failure()
    fetch.output()
    assert web.requests[-1].offset > 0


@pytest.mark.parametrize("size", [100, 1 << 25])
def test_a_spoilt_partial_file_is_fetched_afresh(fetch, hub, blob, partial, size):
    partial.parent.mkdir(parents=True)
    partial.write_bytes(bytes(size))
    fetch.output()
    assert blob.read_bytes() == hub.files[WEIGHTS]


def test_wrong_bytes_never_reach_the_cache(fetch, hub, web, blob):
    weights, config = hub.files[WEIGHTS], hub.files["config.json"]
    web.files[f"/{blob.name}"] = weights[::-1]
    assert f"{WEIGHTS} arrived damaged" in fetch.failure()
    web.files[f"/{blob.name}"] = weights + b"!"
    assert "more of" in fetch.failure()
    assert not blob.exists()

    hub.publish(hub.files | {"config.json": config + b" "})
    hub.files["config.json"] = config + b"\n"
    assert "config.json arrived damaged" in fetch.failure()


def test_it_waits_for_the_python_clients_lock(fetch, hub, cache, blob):
    lock = cache / ".locks" / "models--owner--tiny" / f"{blob.name}.lock"
    lock.parent.mkdir(parents=True)
    with open(lock, "w") as held, Terminal(fetch) as terminal:
        fcntl.flock(held, fcntl.LOCK_EX)
        terminal.expect(f"Downloading {REPOSITORY}")
        terminal.expect("Waiting for another program")
        blob.parent.mkdir(exist_ok=True)
        blob.write_bytes(hub.files[WEIGHTS])
        fcntl.flock(held, fcntl.LOCK_UN)
        terminal.finish()
    assert WEIGHTS not in hub.fetched()


@pytest.mark.parametrize("saved", [False, True])
def test_the_token_goes_to_the_hub_alone(fetch, hub, web, cache, saved):
    cache.mkdir(parents=True)
    (cache.parent / "token").write_text("saved\n")
    fetch(HF_TOKEN="" if saved else "set").output()
    expected = "Bearer saved" if saved else "Bearer set"
    assert {request.authorization for request in hub.requests} == {expected}
    assert {request.authorization for request in web.requests} == {None}


def test_refusals_that_need_no_network(fetch, hub):
    assert "HF_HUB_OFFLINE" in fetch(HF_HUB_OFFLINE="true").failure()
    assert "--offline" in fetch("--offline").failure()
    assert "HF_TOKEN" in fetch(HF_TOKEN="a\r\nX-Other: b").failure()
    assert "cannot find" in fetch("-m", "models/typo.gguf").failure()
    assert hub.requests == []


def test_hubs_that_cannot_serve(fetch, web):
    assert "check the name" in fetch("-m", "owner/absent").failure()
    web.files[f"/api/models/{REPOSITORY}/revision/main"] = b"<html>Sign in</html>"
    assert "HF_ENDPOINT" in fetch(HF_ENDPOINT=web.url).failure()


@pytest.mark.parametrize("field", ["relative", "absolute", "hash", "commit"])
def test_names_that_would_leave_the_cache_are_refused(fetch, hub, tmp_path, field):
    path = {"relative": "../../../../m.gguf", "absolute": f"{tmp_path}/m.gguf"}.get(field, "m.gguf")
    hub.publish({path: b"GGUF"}, commit="../../../.." if field == "commit" else hub.commit)
    if field == "hash":
        hub.entry(path)["lfs"]["oid"] = "../../../m"
    assert REPOSITORY in fetch.failure()
    assert list(tmp_path.iterdir()) == []


GGUFS = [
    "m-Q4_K_M.gguf",
    "m-Q8_0.gguf",
    "big files/m-F16-00001-of-00002.gguf",
    "big files/m-F16-00002-of-00002.gguf",
    "mmproj-m-Q8_0.gguf",
    "mmproj-m-f16.gguf",
]


@pytest.fixture
def fetch_gguf(program, hub):
    """The files are only names, so each run ends when the library opens the one it chose."""
    hub.publish({name: name.encode() for name in GGUFS})
    return program("-p", "Hi", HF_ENDPOINT=hub.url, HF_HUB_OFFLINE=0)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["-hf", REPOSITORY], GGUFS[:1]),
        (["-hf", f"{REPOSITORY}:q8_0"], GGUFS[1:2]),
        (["-m", f"hf.co/{REPOSITORY}:F16"], GGUFS[2:4]),
        (["-hf", REPOSITORY, "-hff", GGUFS[2]], GGUFS[2:4]),
    ],
)
def test_a_gguf_comes_with_its_parts_and_projector(fetch_gguf, hub, arguments, expected):
    assert f"{hub.commit}/{expected[0]}" in fetch_gguf(*arguments).failure()
    assert hub.fetched() == {*expected, "mmproj-m-f16.gguf"}


def test_an_unknown_quantization_lists_the_others(fetch_gguf):
    assert "m-Q8_0" in fetch_gguf("-hf", f"{REPOSITORY}:Q9").failure()


def test_a_new_commit_keeps_the_quantizations_already_here(fetch_gguf, hub):
    fetch_gguf("-hf", f"{REPOSITORY}:Q8_0").failure()
    hub.publish(hub.files, commit="2" * 40)
    fetch_gguf("-hf", f"{REPOSITORY}:Q4_K_M").failure()
    assert hub.fetched() == {GGUFS[0]}
    assert (
        f"{hub.commit}/{GGUFS[1]}" in fetch_gguf("-hf", f"{REPOSITORY}:Q8_0", "--offline").failure()
    )


def test_a_missing_projector_is_fetched_once_there_is_an_image(fetch_gguf, hub, cache, photo):
    fetch_gguf("-hf", REPOSITORY).failure()
    projector = next(cache.glob("*/snapshots/*/mmproj*"))
    projector.unlink()
    fetch_gguf("-hf", REPOSITORY).failure()
    assert not projector.exists()
    fetch_gguf("-hf", REPOSITORY, "--image", photo).failure()
    assert projector.exists()
