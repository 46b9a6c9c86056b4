"""The Qt example, copied out, built against the installed library and used in a real window."""

from pathlib import Path

import pytest
from support.packaging import PORTABLE, QUESTION, call, cmake_build, copy_out
from support.sources import ROOT, ccache_environment


@pytest.mark.full
def test_the_window(prefix, question, tiny_vlm, tmp_path):
    example = copy_out(ROOT / "examples" / "qt", tmp_path)
    options = [f"-DEXAMPLE={example}", f"-DCMAKE_PREFIX_PATH={prefix}"]
    build = tmp_path / "build"
    cmake_build(Path(__file__).parent / "qt", build, *options, env=ccache_environment(tmp_path))

    (tmp_path / "answer").write_bytes(question.answer.encode())
    env = PORTABLE | {
        "MODEL": question.model,
        "ENDLESS_MODEL": tiny_vlm,
        "PICTURE": question.picture,
        "QUESTION": QUESTION,
        "ANSWER": tmp_path / "answer",
        "QT_QPA_PLATFORM": "xcb",
        "LC_ALL": "C.UTF-8",
    }
    on_screen = ["xvfb-run", "--auto-servernum"]
    assert " 0 failed, 0 skipped" in call(*on_screen, build / "window-test", env=env)
    assert "--model" in call(*on_screen, build / "example" / "picture-chat", "--help", env=env)
