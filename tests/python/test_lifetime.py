"""Answers here never end unless they are cancelled, and take the batch's only place."""

import gc
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import vlm
from cli.harness import PATIENCE_S, picture, wait_until
from python.questions import ENDLESS, SHORT, python

LOAD = """
import logging, os, sys, threading, vlm
logging.disable()
model = vlm.Model(sys.argv[1], context=10_000_000)
endless = {"max_tokens": 0, "ignore_eos": True}
"""


@pytest.fixture
def narrow(tiny_vlm):
    with vlm.Model(tiny_vlm, threads=1, context=10_000_000, max_batch=1) as model:
        yield model


def assert_is_free(model):
    with ThreadPoolExecutor(1) as threads:
        stream = model.stream("Next", **SHORT)
        try:
            assert threads.submit(lambda: stream.answer).result(PATIENCE_S).token_ids
        finally:
            stream.cancel()


def is_mapped(folder: Path) -> bool:
    return str(folder) in Path("/proc/self/maps").read_text()


def test_leaving_the_loop_cancels(narrow):
    stream = narrow.stream("Hi", **ENDLESS)
    for piece in stream:  # noqa: B007
        break
    assert_is_free(narrow)
    assert stream.answer.finish_reason == "cancelled"
    assert stream.answer.text.startswith(piece)


def test_dropping_a_stream_cancels(narrow):
    narrow.stream("Hi", **ENDLESS)
    assert_is_free(narrow)


def test_an_exception_in_a_callback_cancels(narrow):
    with pytest.raises(ZeroDivisionError):
        narrow.ask("Hi", on_progress=lambda _: 1 / 0, **ENDLESS)
    assert_is_free(narrow)


@pytest.mark.parametrize(
    ("phase", "words", "images"),
    [("image_decode", 1, 300), ("encode", 1, 20), ("prefill", 200_000, 0), ("generate", 1, 0)],
)
def test_ctrl_c_stops_each_phase(narrow, phase, words, images):
    begun = threading.Event()

    def press():
        begun.wait()
        os.kill(os.getpid(), signal.SIGINT)

    def watch(progress):
        if progress.phase == phase:
            begun.set()

    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        narrow.ask("a " * words, *map(picture, range(images)), on_progress=watch, **ENDLESS)
    assert_is_free(narrow)


def test_ctrl_c_stops_a_load(tiny_vlm):
    script = """
import logging, os, signal, sys, threading, vlm
caught = threading.Event()
def hold_the_load(record):
    os.kill(os.getpid(), signal.SIGINT)
    caught.wait()
logging.getLogger("vlm").setLevel(logging.INFO)
logging.getLogger("vlm").addFilter(hold_the_load)
try:
    vlm.Model(sys.argv[1])
except KeyboardInterrupt:
    print("caught")
    caught.set()
"""
    assert python(script, tiny_vlm).output() == "caught\n"


def test_closing_cancels_and_frees(with_template, tmp_path):
    model = with_template("{{ messages[0].content }}", "<a>", "</a>")
    stream = model.stream("Hi", **ENDLESS)
    with pytest.raises(ValueError, match=r"top.p") as _kept_with_its_frames:
        model.ask("Hi", top_p=7)
    assert is_mapped(tmp_path)
    model.close()
    assert not is_mapped(tmp_path)
    assert stream.answer.finish_reason == "cancelled"
    model.close()
    for use in [lambda: model.ask("Hi"), lambda: model.chat().ask("Hi"), model.clear_caches]:
        with pytest.raises(ValueError, match="closed"):
            use()


def test_closing_races_safely_with_questions(narrow):
    def ask(_):
        try:
            return narrow.ask("Hi", **ENDLESS).finish_reason
        except vlm.InvalidArgumentError:
            return "closed"

    with ThreadPoolExecutor(4) as threads:
        ends = threads.map(ask, range(16))
        narrow.close()
        assert set(ends) <= {"cancelled", "closed"}


def test_a_model_lives_as_long_as_its_streams(with_template, tmp_path):
    pieces = iter(with_template("{{ messages[0].content }}", "<a>", "</a>").stream("Hi", **ENDLESS))
    gc.collect()
    assert next(pieces)
    assert is_mapped(tmp_path)
    del pieces
    wait_until(lambda: not is_mapped(tmp_path))


def test_python_ends_cleanly_with_answers_under_way(tiny_vlm):
    script = """
threading.Thread(target=model.ask, args=["Hi"], kwargs=endless, daemon=True).start()
pieces = iter(model.stream("Hi", **endless))
next(pieces)
"""
    assert python(LOAD + script, tiny_vlm).output() == ""


def test_a_forked_child_gets_errors_and_may_load_its_own(tiny_vlm):
    script = """
import warnings; warnings.simplefilter("ignore")  # From 3.12, of fork() with threads.
expected = model.ask("Hi", max_tokens=4)
stream = model.stream("Hi", **endless)
if os.fork() == 0:
    for use in [lambda: model.ask("Hi"), lambda: list(stream)]:
        try:
            use()
        except vlm.InvalidArgumentError as error:
            print("fork" in str(error))
    model.close()
    print(vlm.Model(sys.argv[1]).ask("Hi", max_tokens=4) == expected)
    sys.exit()
print(os.wait()[1], model.ask("Hi", max_tokens=4) == expected)
"""
    assert python(LOAD + script, tiny_vlm).output().split() == ["True"] * 3 + ["0", "True"]
