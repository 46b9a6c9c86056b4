"""Neither library shows more than vlm_*, so both link beside other engines.

To try llama.cpp, name its source tree in LLAMA_CPP_SOURCE and the folder of its shared libraries
in LLAMA_CPP_LIBRARIES.
"""

import os
from pathlib import Path

import pytest
from support.packaging import ASK_SOURCE, call, library_folder, pkg_config

NEIGHBOURS = Path(__file__).parent / "neighbours"


def defined(*arguments):
    listing = call("nm", "--defined-only", "--format=posix", *arguments)
    return {tuple(line.split()[:2]) for line in listing.splitlines() if not line.endswith(":")}


def link_beside(prefix, folder, neighbour, compile_flags, link_flags):
    """Yields a program with the shared library, and then one with the static."""
    call("cc", "-c", "-Dmain=ask", ASK_SOURCE, f"-I{prefix}/include", cwd=folder)
    sources = [NEIGHBOURS / "main.cpp", NEIGHBOURS / neighbour]
    call("c++", "-std=c++20", "-c", *sources, *compile_flags, cwd=folder)
    for module in "vlm", "vlm-static":
        flags = [*link_flags, *pkg_config(prefix, module), f"-Wl,-rpath,{library_folder(prefix)}"]
        call("c++", *folder.glob("*.o"), "-o", folder / module, *flags)
        yield folder / module


def test_the_static_library_shows_what_the_shared_one_does(prefix):
    exported = defined("--dynamic", library_folder(prefix) / "libvlm.so")
    assert ("vlm_generate", "T") in exported
    assert all(name.startswith("vlm_") for name, _ in exported)
    assert defined("--extern-only", library_folder(prefix) / "libvlm.a") == exported


def test_beside_a_library_with_the_same_symbols(prefix, question, tmp_path):
    assert ("_ZN3vlm16allocate_alignedEm", "t") in defined(library_folder(prefix) / "libvlm.a")
    flags = ["-fopenmp", "-rdynamic"]
    for program in link_beside(prefix, tmp_path, "stand_in.cpp", flags, flags):
        question.check_example(program)


@pytest.mark.skipif(
    not {"LLAMA_CPP_SOURCE", "LLAMA_CPP_LIBRARIES"} <= os.environ.keys(), reason="no llama.cpp"
)
def test_beside_llama_cpp(prefix, question, tmp_path):
    source, libraries = os.environ["LLAMA_CPP_SOURCE"], os.environ["LLAMA_CPP_LIBRARIES"]
    compile_flags = [f"-I{source}/include", f"-I{source}/ggml/include"]
    compile_flags.append(f'-DGPT2_VOCABULARY="{source}/models/ggml-vocab-gpt-2.gguf"')
    link_flags = [f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
    link_flags += ["-lmtmd", "-lllama", "-lggml", "-lggml-cpu", "-lggml-base"]
    for program in link_beside(prefix, tmp_path, "llama.cpp", compile_flags, link_flags):
        question.check_example(program)
