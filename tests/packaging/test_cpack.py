"""The tarball and the Debian package. Nothing is installed on the system."""

import re
import shutil

import pytest
from support.packaging import ASK_SOURCE, call, cmake_build, copy_out, library_folder

pytestmark = pytest.mark.full


def pack(build_dir, generator, folder, suffix):
    call("cpack", "--config", build_dir / "CPackConfig.cmake", "-G", generator, "-B", folder)
    [package] = folder.glob(f"vlm*{suffix}")
    shutil.rmtree(folder / "_CPack_Packages")
    return package


def check_tree(tree, question, folder):
    question.check_programs(tree)
    cmake_build(copy_out(ASK_SOURCE.parent, folder), folder / "app", f"-DCMAKE_PREFIX_PATH={tree}")
    question.check_example(folder / "app" / "ask")

    assert {path.name for path in tree.iterdir()} == {"bin", "include", "lib", "share"}
    # No one else's library is bundled, least of all one that brings GPL code.
    assert all(library.name.startswith("libvlm.") for library in tree.rglob("lib*.*"))
    notices = tree / "share" / "doc" / "vlm"
    assert "the vlm authors" in (notices / "copyright").read_text()
    for name in "cli11", "fmt", "gguf", "nlohmann_json", "stb", "vlm", "xxhash":
        text = (notices / "licences" / f"{name}.txt").read_text()
        assert re.search("Permission is hereby granted|Redistribution and use", text)


def test_the_tarball_can_be_moved(build_dir, question, tmp_path):
    shutil.unpack_archive(pack(build_dir, "TGZ", tmp_path, ".tar.gz"), tmp_path / "unpacked")
    [tree] = (tmp_path / "unpacked").iterdir()
    check_tree(tree.rename(tmp_path / "some other place"), question, tmp_path)


@pytest.mark.skipif(not shutil.which("dpkg"), reason="not a Debian system")
def test_the_debian_package(build_dir, question, tmp_path):
    package = pack(build_dir, "DEB", tmp_path, ".deb")
    call("dpkg-deb", "--extract", package, tmp_path / "root")
    tree = tmp_path / "root" / "usr"
    check_tree(tree, question, tmp_path)

    depends = call("dpkg-deb", "--field", package, "Depends").strip()
    call("dpkg-checkbuilddeps", "-I", "-d", depends, "-c", "", write_control(tmp_path))
    expected = {"libcurl4"}
    for binary in [*(tree / "bin").iterdir(), library_folder(tree) / "libvlm.so"]:
        expected |= set(map(owner, needed_libraries(binary) - {"libvlm.so.0"}))
    assert {item.split()[0] for item in depends.split(",")} == expected
    assert "poppler-utils" in call("dpkg-deb", "--field", package, "Recommends")


def needed_libraries(binary):
    return set(re.findall(r"Shared library: \[(.*)\]", call("readelf", "--dynamic", binary)))


def owner(library):
    architecture = call("dpkg-architecture", "--query", "DEB_HOST_MULTIARCH").strip()
    return call("dpkg-query", "--search", f"*/lib/{architecture}/{library}").split(":")[0]


def write_control(folder):
    (folder / "control").write_text("Source: empty\n")
    return folder / "control"
