"""The ctypes mirror against the C compiler's view of vlm.h."""

import ctypes
import re
import subprocess
import typing

import vlm
from python.questions import ROOT
from vlm import _answer, _c

HEADER = re.sub(r"//.*", "", (ROOT / "include/vlm/vlm.h").read_text())
STRUCTS = {
    name: value
    for name, value in vars(_c).items()
    if isinstance(value, type) and issubclass(value, ctypes.Structure) and name.startswith("vlm_")
}
SCALARS = {
    ctypes.c_bool: "bool",
    ctypes.c_float: "float",
    ctypes.c_double: "double",
    ctypes.c_size_t: "size_t",
}


def claims():
    for name, struct in STRUCTS.items():
        yield f"sizeof({name}) == {ctypes.sizeof(struct)}"
        for field, kind in struct._fields_:
            member = f"(({name}*)0)->{field}"
            yield f"offsetof({name}, {field}) == {getattr(struct, field).offset}"
            yield f"sizeof({member}) == {ctypes.sizeof(kind)}"
            for scalar, spelling in SCALARS.items():
                yield f"_Generic({member}, {spelling}: 1, default: 0) == {int(kind is scalar)}"
    yield from (f"{name} == {value}" for name, value in vars(_c).items() if name.startswith("VLM_"))
    enumerations = {
        "PRECISION": _c.PRECISIONS,
        "CACHE": _c.CACHE_FORMATS,
        "PHASE": _c.PHASES,
        "TOOL_CHOICE": _c.TOOL_CHOICES,
        "FINISH": _c.FINISH_REASONS,
    }
    for prefix, members in enumerations.items():
        assert len(re.findall(rf"^  VLM_{prefix}_", HEADER, re.MULTILINE)) == len(members)
        for value, member in enumerate(members):
            yield f"VLM_{prefix}_{member.upper().replace('-', '_')} == {value}"
    for status, error in _c.ERRORS.items():
        words = re.findall("[A-Z][a-z]+", error.__name__.replace("File", "Io"))[:-1]
        yield f"VLM_ERROR_{'_'.join(words).upper()} == {status}"


def test_the_compiler_agrees_with_the_mirror():
    assert {"vlm_request", "vlm_result", "vlm_engine_options"} <= STRUCTS.keys()
    source = "#include <vlm/vlm.h>\n"
    source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims())
    command = ["cc", "-fsyntax-only", "-std=c11", "-I", ROOT / "include", "-x", "c", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_no_field_hides_in_padding():
    for name, struct in STRUCTS.items():
        body = re.search(rf"struct {name} {{(.*?)}}", HEADER, re.DOTALL)[1]
        assert re.findall(r"(\w+);", body) == [field for field, _ in struct._fields_]


def test_the_annotations_list_the_same_names():
    assert typing.get_args(_answer.Phase) == _c.PHASES
    assert typing.get_args(_answer.FinishReason) == _c.FINISH_REASONS


def test_the_default_model_is_that_of_vlm_run(vlm_run):
    assert f"{vlm.DEFAULT_MODEL})" in subprocess.check_output([vlm_run.program, "-h"], text=True)
