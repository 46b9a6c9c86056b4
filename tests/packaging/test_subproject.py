"""vlm inside another CMake project. It is compiled once: unoptimized, for the portable ISA, and
with GIF as its only optional codec."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pillow_heif
import pytest
from support.image_files import save, smooth_image
from support.packaging import ASK_SOURCE, QUESTION, call, cmake_build, copy_out, loaded_libraries
from support.programs import run
from support.sources import ccache_environment, commit_sources

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("subproject")
    source = copy_out(Path(__file__).parent / "parent", folder)
    shutil.copy(ASK_SOURCE, source)
    options = [f"-DVLM_WITH_{codec}=OFF" for codec in ("BMP", "HEIF", "TIFF", "WEBP")]
    options += ["-DVLM_ISAS=portable", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    options.append(f"-DGIT_URL={commit_sources(folder / 'vlm.git')}")
    cmake_build(source, folder / "build", *options, env=ccache_environment(folder))
    return folder / "build"


def test_fetch_content(build, question):
    assert call("git", "-C", build / "_deps/vlm-src", "remote", "get-url", "origin").startswith(
        "file://"
    )
    question.check_example(build / "ask")
    question.check_example(build / "ask-static")


def test_add_subdirectory(build, question):
    (build / "ask").unlink()
    cmake_build(build.parent / "parent", build, "-DGIT_URL=")
    question.check_example(build / "ask")


def test_the_parent_gets_one_include_folder_and_no_flags(build):
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = [shlex.split(e["command"]) for e in entries if "/parent/" in e["file"]]
    assert len(commands) == 3
    for command in commands:
        assert command[1 : command.index("-o")] == [f"-I{build}/_deps/vlm-src/include"]


def test_the_parent_gets_only_prefixed_options(build):
    cache = (build / "CMakeCache.txt").read_text()
    options = re.findall(r"^(\w+):BOOL=", cache, re.MULTILINE)
    assert "VLM_WITH_HEIF" in options
    assert all(name.startswith(("CMAKE_", "FETCHCONTENT_", "VLM_")) for name in options)


def test_the_parent_installs_and_packs_nothing_of_ours(build, tmp_path):
    call("cmake", "--install", build, "--prefix", tmp_path)
    assert [file.name for file in tmp_path.rglob("*") if file.is_file()] == ["ask-static"]
    assert not list(build.rglob("CPackConfig.cmake"))


def test_absent_codecs_are_not_linked(build):
    libraries = loaded_libraries(build / "ask")
    assert "libjpeg" in libraries
    assert not libraries.keys() & {"libheif", "libx265", "libtiff", "libjbig", "libwebp"}


@pytest.mark.parametrize("name", ["AVIF", "BMP", "HEIC", "TIFF", "WebP"])
def test_an_absent_codec_is_refused_by_name(build, question, tmp_path, name):
    pillow_heif.register_heif_opener()
    picture = tmp_path / "picture"
    picture.write_bytes(save(smooth_image("RGB"), "HEIF" if name == "HEIC" else name))
    result = run(build / "ask", question.model, picture, QUESTION)
    assert result.returncode == 1
    assert f"this build of vlm has no {name} decoder" in result.stderr


def test_only_present_codecs_are_suggested(build, question):
    result = run(build / "ask", question.model, __file__, QUESTION)
    assert result.stderr.endswith("use JPEG, PNG or GIF\n")


def test_absent_kernels_are_not_chosen(build, question):
    question.check_example(build / "ask", env={"VLM_ISA": ""})


def test_an_unknown_isa_is_refused(build, tmp_path):
    result = run("cmake", "-S", build / "_deps/vlm-src", "-B", tmp_path, "-DVLM_ISAS=avx2;avx3")
    assert result.returncode != 0 and "'avx3'" in result.stderr
