"""A folder with a schema. The model's weights are random, so the schema alone shapes answers."""

import codecs
import csv
import io
import json

import jsonschema
import pytest
from cli.harness import save_pages


def record(properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


RECEIPT = record(
    {
        "shop": {"type": "string", "maxLength": 8},
        "note": {"const": 'café, "two"\nlines'},
        "total": {"type": "number", "minimum": -9, "maximum": -1, "multipleOf": 0.25},
        "items": {"type": "array", "items": {"type": "boolean"}, "minItems": 1, "maxItems": 2},
    }
)


@pytest.fixture
def folder(tmp_path):
    save_pages(tmp_path / "scans" / "=a.png", [1])
    save_pages(tmp_path / "scans" / 'b,"\n.tif', [2, 3])
    return tmp_path / "scans"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.csv"


@pytest.fixture
def bare(program, tiny_vlm, folder, output):
    ask = program("-m", tiny_vlm, "-t", 1, "-n", 400, "--temp", 1, "--seed", 1, "-p", "Read.")
    return ask("--images", folder, "--output", output)


@pytest.fixture
def run(bare):
    return bare("--json-schema", json.dumps(RECEIPT))


def rows(output):
    with output.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, strict=True))


def test_a_row_holds_what_the_json_record_does(run, output, tmp_path):
    run.output()
    run("--output", tmp_path / "out.jsonl").output()
    assert output.read_bytes().startswith(
        codecs.BOM_UTF8 + b"image,page,shop,note,total,items,error,digest,fingerprint\r\n"
    )
    table = rows(output)
    assert [(row["image"], row["page"]) for row in table] == [
        ("'=a.png", ""),
        ('b,"\n.tif', "1"),
        ('b,"\n.tif', "2"),
    ]
    for row, line in zip(table, (tmp_path / "out.jsonl").read_bytes().splitlines(), strict=True):
        answer = json.loads(json.loads(line)["text"])
        jsonschema.validate(answer, RECEIPT)
        assert row["shop"] in [answer["shop"], "'" + answer["shop"]]
        assert (row["note"], row["error"]) == (answer["note"], "")
        assert (float(row["total"]), json.loads(row["items"])) == (answer["total"], answer["items"])


def test_no_cell_is_a_formula(bare, output):
    formulas = ["=1+1", "+1", "-1+A1", "@SUM(A1)", " =1", "\t=1", "\r=1", "＝1", "'=1"]
    harmless = ["-3.50", "a=b", "'tis"]
    constants = {text: {"const": text} for text in formulas + harmless}
    bare("--json-schema", json.dumps(record(constants))).output()
    cells = ["'" + text for text in formulas] + harmless
    assert list(rows(output)[0].items())[2:-3] == [(cell, cell) for cell in cells]


def test_columns_come_through_references_and_branches(bare, output):
    first = record({"image": {"const": "mine"}, "none": {"type": "null"}})
    never = record({"other": {"enum": []}})
    schema = {"anyOf": [{"$ref": "#/$defs/first"}, never], "$defs": {"first": first}}
    bare("--json-schema", json.dumps(schema)).output()
    cells = list(rows(output)[0].items())[2:-3]
    assert cells == [("answer.image", "mine"), ("none", ""), ("other", "")]


@pytest.mark.parametrize(
    ("schema", "cells"),
    [
        ({"const": [1, "a"]}, [("answer", '[1,"a"]')]),
        (
            record({"a": {"const": 1}}) | {"allOf": [{"required": ["a"]}], "maxProperties": 1},
            [("a", "1"), ("answer", "")],
        ),
        (
            {"anyOf": [record({"a": False}), {"const": {"b": 2}}]},
            [("a", ""), ("answer", '{"b":2}')],
        ),
    ],
)
def test_what_has_no_column_is_kept_whole(bare, output, schema, cells):
    bare("--json-schema", json.dumps(schema)).output()
    assert list(rows(output)[0].items())[2:-3] == cells


def test_it_resumes_wherever_it_was_torn(run, output):
    run.output()
    whole = output.read_bytes()
    in_cell = whole.rindex(b"\nlines") + 1
    for size in [0, 2, 20, whole.index(b"\n"), in_cell, len(whole) - 5, len(whole) - 1]:
        output.write_bytes(whole[:size])
        run.output()
        assert output.read_bytes() == whole


def test_rows_stay_as_a_spreadsheet_saved_them(run, folder, output):
    run.output()
    table = rows(output)
    table[-1]["shop"] = "corrected"
    saved = io.StringIO()
    writer = csv.DictWriter(saved, table[0], lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows(table)
    output.write_text(saved.getvalue().rstrip())
    save_pages(folder / "c.png", [4])
    run.output()
    assert rows(output)[:3] == table
    assert rows(output)[3]["image"] == "c.png"


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_an_answer_cut_short_is_an_error_until_it_has_room(run, tmp_path, name):
    run = run("--output", tmp_path / name)
    assert "3 of 3 images failed" in run("-n", 3).failure()
    assert (tmp_path / name).read_text().count("cut short after 3 tokens") == 3
    run.output()
    assert "cut short" not in (tmp_path / name).read_text()
    run("-n", 3).output()


def test_other_files_are_left_alone(run, output):
    run.output()
    first = output.read_bytes()
    assert "other settings" in run("--json-schema", '{"type": "object"}').failure()
    assert "other settings" in run("--presence-penalty", 1).failure()
    assert output.read_bytes() == first
    for text in [b"name,total\n", b"name", first.replace(b"shop", b"store", 1)]:
        output.write_bytes(text)
        assert "something other than" in run.failure()
        assert output.read_bytes() == text


def test_mistakes_are_refused_before_any_file_is_made(bare, run, output):
    assert "--json-schema" in bare.failure(status=2)
    assert "--captions" in run("--captions").failure(status=2)
    assert '"not" is not enforced' in bare("--json-schema", '{"not": {}}').failure()
    assert not output.exists()
