"""Pydantic accepts whatever is written for its schemas, and its own JSON can be written."""

import datetime as dt
import enum
import ipaddress
import json
import uuid
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import jsonschema
import pydantic as p
import pytest
from pydantic.json_schema import GenerateJsonSchema


class Colour(enum.Enum):
    RED = "red"
    ROSE = "rose"


class Point(NamedTuple):
    x: int
    y: int = 0


class Cat(p.BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = p.Field(9, ge=1, le=9)


class Dog(p.BaseModel):
    name: str | None = None
    kind: Literal["dog", "puppy"] = "dog"


class Tree(p.BaseModel, extra="forbid"):
    """A node."""

    value: float = p.Field(gt=0, lt=1, description="A share.", examples=[0.5])
    children: list["Tree"] = p.Field([], max_length=2)


class Tag(p.BaseModel, frozen=True):
    colour: Colour
    is_main: bool


class Sum(p.BaseModel):
    left: "Sum | Product | int"
    sign: Literal["+"]


class Product(p.BaseModel):
    left: "Sum | Product | int"
    sign: Literal["*"]


# Each type, with values as a model would write them.
TYPES = [
    (Annotated[Cat | Dog, p.Field(discriminator="kind")], [{"name": "Rex", "kind": "puppy"}]),
    (Tree, [{"value": 0.5, "children": [{"value": 0.000125}]}]),
    (Sum, [{"left": {"left": {"left": 1, "sign": "+"}, "sign": "*"}, "sign": "+"}]),
    (Point, [[1], [1, -2]]),
    (tuple[str, bool, None], [["é😀", True, None]]),
    (Annotated[set[Colour], p.Field(min_length=2)], [["rose", "red"]]),
    (Annotated[set[Tag], p.Field(min_length=4)], []),
    (set[Annotated[int, p.Field(ge=0, le=11)]], [[1, 11, 10, 0]]),
    (set[frozenset[bool]], [[[], [True]]]),
    (dict[Colour, int], [{"rose": 1, "red": 2}]),
    (dict[uuid.UUID, bool], []),
    (dict[Annotated[str, p.Field(pattern="^a", max_length=3)], int], [{"a": 1, "abc": 2}]),
    (dict[str, Any], [{"b": [1.5e-9, {}], "": None}]),
    (Annotated[int | float, p.Field(gt=0)], [0.5, 7]),
    (Annotated[float, p.Field(multiple_of=0.05, ge=-1, le=20)], [19.95, -0.35]),
    (dt.date, ["2024-02-29", "2000-02-29", "1999-12-31"]),
    (dt.time, ["23:59:59Z", "07:00:00.25+05:30"]),
    (p.AwareDatetime, ["2027-01-04T18:00:00-08:00"]),
    (dt.timedelta, ["P3D", "PT1H30M", "P1Y2M3DT4H5M6S", "P2W"]),
    (uuid.UUID, [str(uuid.UUID(int=7))]),
    (p.UUID4, ["3f2b8c1e-9d4a-4f6b-8a2c-5e7d9b1c3a5f"]),
    (p.EmailStr, ["first.last+tag@mail.example.org"]),
    (p.NameEmail, ["Front Desk <desk@example.org>"]),
    (p.AnyUrl, ["https://example.org", "http://127.0.0.1:8080/a%20b/?q=1&r=/#top"]),
    (ipaddress.IPv4Address, ["0.10.199.255"]),
    (ipaddress.IPv6Address, ["::", "::1", "2001:db8::8:1", "1:2:3:4:5:6:7:8"]),
    (p.IPvAnyAddress, ["10.0.0.1", "fe80::"]),
    (p.IPvAnyInterface, ["10.0.0.1/8", "::1/128"]),
    (p.Base64Bytes, ["", "YQ==", "YWI=", "YWJj"]),
    (p.Base64UrlBytes, ["-_-_"]),
    (Fraction, ["-3/4"]),
    (tuple[Path, p.SecretStr], [["a b/c", "x"]]),
]


def test_types(probe):
    adapters = [p.TypeAdapter(kind) for kind, _ in TYPES]
    schemas = [adapter.json_schema() for adapter in adapters]
    examples = [[json.dumps(value) for value in values] for _, values in TYPES]
    answers = probe(zip(schemas, examples, strict=True), walks=60)
    for adapter, schema, answer in zip(adapters, schemas, answers, strict=True):
        assert "error" not in answer, schema
        assert all(answer["accepted"]), schema
        assert len(answer["written"]) > 20, schema
        validator = jsonschema.Draft202012Validator(
            json.loads(json.dumps(schema), parse_float=Decimal),
            format_checker=jsonschema.Draft202012Validator.FORMAT_CHECKER,
        )
        for text in answer["written"]:
            validator.validate(json.loads(text, parse_float=Decimal))
            adapter.validate_json(text)


class WithDecimalPattern(GenerateJsonSchema):
    def get_decimal_pattern(self, schema):
        return self.build_decimal_pattern(schema)


def test_the_pattern_that_decimals_may_ask_for(probe):
    kind = Annotated[Decimal, p.Field(max_digits=5, decimal_places=2)]
    schema = p.TypeAdapter(kind).json_schema(
        schema_generator=WithDecimalPattern, mode="serialization"
    )
    [answer] = probe([(schema, ['"-123.45"', '"1.234"'])], walks=200)
    assert answer["accepted"] == [True, False]
    for text in answer["written"]:
        jsonschema.validate(json.loads(text), schema)


@pytest.mark.parametrize(
    ("ending", "limits"),
    [
        (r"\d*\.?\d*$", {}),
        (r"\d*\.?\d{0,2}0*$", {"decimal_places": 2}),
        (
            r"(?:\d{0,3}|(?=[\d.]{1,6}0*$)\d{0,3}\.\d{0,2}0*$)",
            {"max_digits": 5, "decimal_places": 2},
        ),
    ],
)
def test_the_pattern_of_decimals_in_version_2_12(probe, ending, limits):
    schema = {"type": "string", "pattern": r"^(?!^[-+.]*$)[+-]?0*" + ending}
    [answer] = probe([(schema, ['"-123.45"', '"7"', '"$5"', '"-."', '""'])], walks=200)
    assert answer["accepted"] == [True, True, False, False, False]
    adapter = p.TypeAdapter(Annotated[Decimal, p.Field(**limits)])
    for text in answer["written"]:
        adapter.validate_json(text)
