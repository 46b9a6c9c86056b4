"""The matcher against jsonschema, in both directions."""

import json
import random
from decimal import Decimal

import jsonschema
import pytest

SCHEMAS = 500
NAMES = ["a", "ab", "b", 'q"', "é"]  # In order, so that an object has one layout
STRINGS = ["", "a", "b", "ab", "abab", "ba1", "12", "-1.5", "é€", "😀", 'a"\\\n\x01', "2024-02-29"]
NUMBERS = [-100, -3, -1.5, -0.25, 0, 0.07, 0.1, 0.3, 1, 2, 2.5, 3, 6, 10, 99.99, 100, 1234567]
SCALARS = [None, True, False, *STRINGS, *NUMBERS]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
PATTERNS = ["^a", "b", "^(ab)*$", "^[0-9]{2,3}$", "^(?!ab)[a-c1]+$", "^[^a]?[é-😀]+$", "(?=.b)a|^1"]


class Maker:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def some(self, **choices):
        """Each keyword at a chance of one in three."""
        chosen = [name for name in choices if self.random.random() < 1 / 3]
        return {name: self.random.choice(choices[name]) for name in chosen}

    def names(self):
        return [name for name in NAMES if self.random.random() < 0.4]

    def number(self, _):
        bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]
        keywords = self.some(**dict.fromkeys(bounds, NUMBERS), multipleOf=[0.01, 0.25, 0.3, 2, 7])
        return {"type": self.random.choice(["integer", "number"])} | keywords

    def string(self, _):
        return {"type": "string"} | self.some(
            minLength=range(4), maxLength=range(6), pattern=PATTERNS
        )

    def constants(self, depth):
        values = self.random.sample([*SCALARS, [1, "a"], {"a": None}], self.random.randint(1, 6))
        beside = self.random.choice([{}, {}, self.number(depth), self.string(depth)])
        return beside | ({"const": values[0]} if len(values) == 1 else {"enum": values})

    def type_list(self, depth):
        return self.number(depth) | self.string(depth) | {"type": self.random.sample(TYPES, 3)}

    def array(self, depth):
        schema = {"type": "array", "items": self.schema(depth - 1)}
        first = [self.schema(depth - 1) for _ in range(self.random.randint(1, 2))]
        special = self.random.choice([{}, {"uniqueItems": True}, {"prefixItems": first}])
        return schema | special | self.some(minItems=range(4), maxItems=range(6))

    def object(self, depth):
        names = NAMES[: self.random.randint(0, len(NAMES))]
        return {
            "type": "object",
            "properties": {name: self.schema(depth - 1) for name in names},
            "required": [name for name in self.names() if name in names],
            "additionalProperties": self.random.choice([False, True, self.schema(depth - 1)]),
        } | self.some(minProperties=range(3), maxProperties=range(5))

    def mapping(self, depth):
        keys = self.random.choice([self.string(depth), {"enum": self.names()}])
        values = self.schema(depth - 1)
        schema = {"type": "object", "propertyNames": keys, "additionalProperties": values}
        return schema | self.some(minProperties=range(3))

    def any_of(self, depth):
        return {"anyOf": [self.schema(depth - 1) for _ in range(self.random.randint(1, 3))]}

    def one_of(self, depth):
        branches = [self.object(depth) for _ in range(2)]
        for tag, branch in zip(["a", "b"], branches, strict=True):
            branch["properties"]["a"] = {"const": tag}
            branch["required"] = sorted({"a", *branch["required"]})
        return {"oneOf": [*branches, self.string(depth)]}

    def all_of(self, depth):
        make = self.random.choice([self.number, self.string, self.object])
        return {"allOf": [make(depth - 1) for _ in range(self.random.randint(1, 2))]}

    def reference(self, _):
        return {"$ref": "#/$defs/node", "description": "Ignored."}

    def schema(self, depth):
        makers = [self.number, self.string, self.constants, self.type_list, self.reference]
        if depth > 0:
            makers += [self.array, self.object, self.mapping, self.any_of, self.one_of, self.all_of]
        return self.random.choice(makers)(depth)

    def root(self):
        return self.schema(2) | {
            "$defs": {"node": self.random.choice([self.object, self.array])(1)}
        }

    def value(self, depth=2):
        """With no thought for any schema."""
        kind = self.random.randrange(4 if depth else 1)
        if kind == 2:
            return [
                self.value(self.random.randrange(depth)) for _ in range(self.random.randrange(4))
            ]
        if kind == 3:
            return {name: self.value(self.random.randrange(depth)) for name in self.names()}
        return self.random.choice(SCALARS)


def read(text):
    """In exact decimals, which multipleOf needs, and with no key twice."""

    def unique(pairs):
        assert len(dict(pairs)) == len(pairs), text
        return dict(pairs)

    return json.loads(text, parse_float=Decimal, object_pairs_hook=unique)


@pytest.fixture(scope="module")
def trials(probe):
    """(schema, its validator, documents, the probe's answer)"""
    cases = []
    for seed in range(SCHEMAS):
        maker = Maker(seed)
        schema = maker.root()
        # A set's items have no white space, and escape only what they must.
        layouts = [{"separators": (",", ":"), "ensure_ascii": False}]
        if "uniqueItems" not in json.dumps(schema):
            layouts += [{"ensure_ascii": False}, {"indent": 4, "ensure_ascii": False}]
        documents = {json.dumps(maker.value(), **maker.random.choice(layouts)) for _ in range(80)}
        cases.append((schema, sorted(documents)))
    return [
        (schema, jsonschema.Draft202012Validator(read(json.dumps(schema))), documents, answer)
        for (schema, documents), answer in zip(cases, probe(cases, walks=10), strict=True)
    ]


def test_what_is_written_is_valid(trials):
    count = 0
    for schema, validator, _, answer in trials:
        for text in answer.get("written", []):
            assert validator.is_valid(read(text)), (schema, text)
            text_of_strings = json.dumps(json.loads(text), ensure_ascii=False)
            assert not any(0xD800 <= ord(c) < 0xE000 for c in text_of_strings), text
            count += 1
    assert count > 5 * SCHEMAS


def test_documents_are_accepted_just_when_they_are_valid(trials):
    count = 0
    for schema, validator, documents, answer in trials:
        if "error" in answer:
            continue
        for text, is_accepted in zip(documents, answer["accepted"], strict=True):
            # An object in a set has only the properties that its schema names.
            if is_accepted or "uniqueItems" not in json.dumps(schema) or "{" not in text:
                assert is_accepted == validator.is_valid(read(text)), (schema, text)
            count += is_accepted
    assert count > 3 * SCHEMAS


def test_refusals_have_a_reason(trials):
    refused = [trial for trial in trials if "error" in trial[3]]
    assert len(refused) < SCHEMAS / 2
    for schema, validator, documents, answer in refused:
        if "satisfies" in answer["error"]:
            valid = [text for text in documents if validator.is_valid(read(text))]
            assert not valid or "uniqueItems" in json.dumps(schema), (schema, valid)
        else:
            assert "uniqueItems" in answer["error"] or "too few" in answer["error"], schema
