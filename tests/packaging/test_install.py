"""`cmake --install`, used from outside the checkout after being moved."""

import re
import shutil
from pathlib import Path

import pytest
from support.packaging import (
    ASK_SOURCE,
    QUESTION,
    call,
    cmake_build,
    copy_out,
    library_folder,
    loaded_libraries,
    pkg_config,
)
from support.programs import run
from support.sources import ROOT

HERE = Path(__file__).parent


def test_the_programs_run(prefix, question):
    question.check_programs(prefix)


def test_no_file_points_back_at_the_build(prefix, build_dir):
    texts = [file.read_text() for file in prefix.rglob("*") if file.suffix in (".cmake", ".pc")]
    assert len(texts) > 4
    for text in texts:
        assert str(ROOT) not in text and str(build_dir) not in text and "/usr/local" not in text


def test_libraries_are_never_looked_for_in_the_current_folder(prefix, build_dir):
    for tree, library in (prefix, library_folder(prefix)), (build_dir, build_dir / "lib"):
        for binary in tree / "bin" / "vlm-run", library / "libvlm.so":
            [path] = re.findall(r"runpath: \[(.*)\]", call("readelf", "--dynamic", binary))
            assert all(entry.startswith(("$ORIGIN", "/")) for entry in path.split(":"))


def test_find_package(prefix, question, tmp_path):
    cmake_build(copy_out(ASK_SOURCE.parent, tmp_path), tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    question.check_example(tmp_path / "ask")
    assert loaded_libraries(tmp_path / "ask")["libvlm"].is_relative_to(prefix)

    failure = run(tmp_path / "ask", question.model, tmp_path / "absent.png", QUESTION)
    assert (failure.returncode, failure.stdout) == (1, "")
    assert re.fullmatch(r"ask: .*absent\.png.*\n", failure.stderr)


def test_find_package_static_from_plain_c(prefix, question, tmp_path):
    source = copy_out(HERE / "static", tmp_path)
    shutil.copy(ASK_SOURCE, source)
    cmake_build(source, tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    question.check_example(tmp_path / "ask")
    assert "libvlm" not in loaded_libraries(tmp_path / "ask")


def test_only_the_static_library_needs_other_packages(prefix, tmp_path):
    env = {"PKG_CONFIG_LIBDIR": tmp_path, "CMAKE_PREFIX_PATH": prefix}
    call("cmake", "-S", ASK_SOURCE.parent, "-B", tmp_path / "shared", env=env)
    failure = run("cmake", "-S", HERE / "static", "-B", tmp_path / "static", env=env)
    assert failure.returncode != 0 and "libjpeg" in failure.stderr


@pytest.mark.parametrize("module", ["vlm", "vlm-static"])
def test_pkg_config(prefix, question, tmp_path, module):
    flags = ["-std=c99", "-pedantic-errors", *pkg_config(prefix, module)]
    call("cc", shutil.copy(ASK_SOURCE, tmp_path), "-o", tmp_path / "ask", *flags)
    env = {"LD_LIBRARY_PATH": library_folder(prefix)} if module == "vlm" else {}
    question.check_example(tmp_path / "ask", env)
