"""Edges, limits and refusals."""

import json
import random
import re

import pytest


def string(**keywords):
    return {"type": "string", **keywords}


def set_of(items, **keywords):
    return {"type": "array", "uniqueItems": True, "items": items, **keywords}


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def doubling(keyword, levels):
    definitions = {f"d{i}": {keyword: [{"$ref": f"#/$defs/d{i + 1}"}] * 2} for i in range(levels)}
    return {"$ref": "#/$defs/d0", "$defs": definitions | {f"d{levels}": {"type": "null"}}}


@pytest.mark.parametrize(
    ("schema", "accepted", "rejected"),
    [
        (
            {"type": "object"},
            ['{"a":{"a":[]},"b":-1.5E+10}', '\n\n{\n\t"a": 1\n}', '{ "a": 1 }'],
            ["[]", '{"a":1,"a":2}', '{"a":1,}', '{"a":01}', "{} ", '{"a":1e999}'],
        ),
        ({}, ["[" * 64 + "]" * 64], ["[" * 65 + "]" * 65]),
        ({}, ["[\n" + " " * 8 + "1]"], ["[\n" + " " * 9 + "1]", "[\n\n1]", "[  1]", " " * 5 + "1"]),
        (
            string(maxLength=1),
            ['"😀"', r'"\ud83d\uDE00"', r'"\u00e9"', r'"\/"'],
            ['"ab"', r'"\ud83d"', r'"\ude00"', r'"\ud83d\u0041"', r'"\x"', '"\t"', r'"\u-001"'],
        ),
        (
            {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
            ["0.999999999999999", "0.000000000000001", "0.50"],
            ["0", "0.0", "1", "0.99999999999999999999", "1e-3", "-0"],
        ),
        (
            {"type": "integer", "minimum": 2**53 + 1, "maximum": 2**64 - 1},
            [str(2**53 + 1), str(2**64 - 1)],
            [str(2**53), str(2**64)],
        ),
        ({"type": "integer", "multipleOf": 1.5}, ["3", "-6", "0"], ["1.5", "4", "3.0"]),
        (set_of({"type": "number"}), ["[1, 1.5, 10]"], ["[1,1]", "[1,1.0]", "[0,-0]", "[10,1e1]"]),
        (set_of(string()), ['["a", "ab", ""]'], ['["a","a"]', r'["a","\u0061"]']),
        (set_of({"anyOf": [{"const": 1.0}, {"type": "integer"}]}), ["[1,2]"], ["[1,1]"]),
        (set_of(set_of({"type": "boolean"})), ["[[true,false],[false]]"], ["[[true],[true]]"]),
        (
            {"properties": {"a": {"type": "null"}}, "additionalProperties": {"type": "integer"}},
            ['{"a":null,"ab":1}', '{"":1}'],
            ['{"a":1}', r'{"\u0061":1}'],
        ),
        ({"properties": {"a": {}}}, ['{"a":1}'], ['{"b":1}']),
        ({"properties": {"title": {"const": 1}, "not": False}}, ['{"title":1}'], ['{"not":1}']),
        (string(format="date"), ['"2400-02-29"'], ['"1900-02-29"', '"2023-04-31"', '"0000-01-01"']),
        (string(format="hostname"), ['"a-1.example.org"'], ['"-a.org"', '"a..org"']),
        ({"$ref": "#/$defs/a%20b~1c", "$defs": {"a b/c": {"const": 1}}}, ["1"], ["2"]),
        ({"type": "array", "items": {"$ref": "#"}}, ["[[],[[]]]"], ["[1]"]),
    ],
)
def test_edges(probe, schema, accepted, rejected):
    [answer] = probe([(schema, accepted + rejected)], walks=5)
    taken = [text for text, ok in zip(accepted + rejected, answer["accepted"], strict=True) if ok]
    assert taken == accepted


REFUSALS = [
    (record(a={"not": {}}), '"#/properties/a": the keyword "not" is not enforced'),
    (record(a={"items": {"if": {}}}), '"#/properties/a/items": the keyword "if"'),
    (string(maxlength=3), 'the keyword "maxlength"'),
    (record(a={"$id": "a"}), 'the keyword "$id"'),
    (record(a=string(format="regex")), '"#/properties/a/format": the format "regex"'),
    (string(pattern=r"(a)\1"), r'"#/pattern": the pattern has \1'),
    (string(pattern="(?<=a)b", format="date"), '"#/pattern": the pattern has a look-behind'),
    (string(pattern="(?i)a"), "flags"),
    (string(pattern="[a"), "unfinished"),
    (string(pattern="a{99999999999}"), "a repeat of over 10000"),
    (string(pattern="(" * 200 + ")" * 200), "groups over 128 deep"),
    (string(pattern="^(a{9000}){9000}$"), "too intricate"),
    (string(pattern="a[ab]{30}$"), "over 10000 states"),
    (string(minLength=-1), '"minLength" must be a whole number'),
    ({"type": "text"}, '"type" must be null,'),
    ({"items": [{}]}, '"items" must be a schema'),
    ({"properties": {"a": "string"}}, '"#/properties/a": a schema must be an object'),
    ({"multipleOf": 0}, '"#/multipleOf": it must be above zero'),
    ({"$ref": "other.json"}, "not a path within the schema"),
    ({"$ref": "#/$defs/a"}, 'nothing is at "#/$defs/a"'),
    ({"$ref": "#"}, "refers to itself"),
    ({"anyOf": [{"$ref": "#"}, {"type": "null"}]}, "refers to itself"),
    ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, '"#/oneOf": oneOf is enforced only'),
    ({"oneOf": [record(a=string()), record(a={"const": "a"})]}, "oneOf is enforced only"),
    ({"const": [1], "maxItems": 0}, '"maxItems" is not enforced on a constant array'),
    (set_of({}, prefixItems=[{}]), '"#/prefixItems": it is not enforced together'),
    (set_of({"type": "boolean"}, minItems=3), "too few different values"),
    ({"propertyNames": {"const": "a"}, "minProperties": 2}, "too few different values"),
    (False, "satisfies"),
    ({"enum": []}, "satisfies"),
    (record(a=record(b=string(minLength=2, maxLength=1))), '"#/properties/a/properties/b": no'),
    (record(next={"$ref": "#"}), "satisfies"),
    ({"type": "integer", "minimum": 1, "maximum": 6, "multipleOf": 7}, "satisfies"),
    (string(pattern="^(aa)+$", minLength=3, maxLength=3), "satisfies"),
    ('{\n "type": }', "not valid JSON: see line 2, column 10"),
    ("", "not valid JSON"),
    ('{"minimum": 1e999}', "too large"),
    ("[" * 100_000 + "]" * 100_000, "nests over 128 deep"),
    ({"title": "a" * 2**20}, "the limit is 1048576"),
    ({"properties": dict.fromkeys(range(1001), True)}, "over 1000 keys"),
    (doubling("anyOf", 40), "over 1000 alternatives"),
    (doubling("allOf", 40), "too intricate"),
]


def test_refusals(probe):
    answers = probe([(schema, []) for schema, _ in REFUSALS])
    for (_, message), answer in zip(REFUSALS, answers, strict=True):
        assert message in answer.get("error", "")


def test_alternatives_that_begin_alike_do_not_multiply(probe):
    node = {"anyOf": [{"$ref": "#"}, {"type": "null"}]}
    schema = {"anyOf": [record(left=node, sign={"const": sign}) for sign in "+*"]}
    [answer] = probe([(schema, ['{"left":' * 40 + "null" + ',"sign":"+"}' * 40])])
    assert answer["accepted"] == [True]


def random_pattern(chance, depth):
    def atom():
        if depth > 0 and chance.random() < 0.35:
            opening = chance.choice(["(", "(?:", "(?=", "(?!"])
            group = opening + random_pattern(chance, depth - 1) + ")"
            if opening in ["(?=", "(?!"]:
                return group
        else:
            group = chance.choice(["a", "b", "é", ".", r"\d", r"\W", "[^a]", r"[\d-]", "^", "$"])
        repeats = ["", "", "", "*", "+?", "?", "{2}", "{1,3}", "{2,}"]
        return group if group in "^$" else group + chance.choice(repeats)

    branches = range(chance.choice([1, 1, 2]))
    return "|".join("".join(atom() for _ in range(chance.randint(1, 3))) for _ in branches)


def test_random_patterns_match_as_python_does(probe):
    chance = random.Random(1)
    texts = sorted({"".join(chance.choices("aab1-é", k=chance.randrange(6))) for _ in range(150)})
    patterns = [random_pattern(chance, 2) for _ in range(300)]
    answers = probe([(string(pattern=pattern), map(json.dumps, texts)) for pattern in patterns])
    judged = [
        (pattern, answer)
        for pattern, answer in zip(patterns, answers, strict=True)
        if not re.search("too intricate|10000 states", answer.get("error", ""))
    ]
    assert len(judged) > 0.98 * len(patterns)
    for pattern, answer in judged:
        expected = [bool(re.search(pattern, text, re.ASCII)) for text in texts]
        if "error" in answer:
            assert "satisfies" in answer["error"], pattern
        assert answer.get("accepted", [False] * len(texts)) == expected, pattern
