"""Our Jinja against Jinja2, configured by transformers."""

import random

import jinja2
import pytest
from transformers.utils.chat_template_utils import _compile_jinja_template as compile_template

pytestmark = pytest.mark.filterwarnings("ignore:invalid escape sequence")

VARIABLES = {
    "messages": [
        {"role": "system", "content": "  Be brief.\n"},
        {"role": "user", "content": 'Größe "猫" 🙂\t\\ it\'s \x01\u00a0'},
        {"role": "assistant", "content": "<think>\nhm\n</think>\n\nSmall.", "calls": []},
        {"role": "user", "content": "ΟΔΟΣ İz ǆ ﬁn (a-b)"},
    ],
    "tool": {"name": "f", "items": [1, 2.5, None, True], "empty": {}, "B": 1e-7},
    "numbers": [3, 1, 2, 3],
    "nothing": None,
}

EXPRESSIONS = r"""
1 + 2 * 3 - 4, 7 // 2, -7 // 2, -7 % 3, 7 % -3, 7 / 2, 4 / 2, 1e16, 1.5e-5, 0.1 + 0.2, -0.0, +true
1 ~ 2 * 3 ~ nothing ~ missing, 'ab' * 2, 2 * [1], 'a' * -1, [1] + [2], (1,) + (2,), ()
1 == 1.0, true == 1, [1] == (1,), {'a': 1, 'b': 2} == {'b': 2, 'a': 1}, missing == nothing
'a' < 'b', 2 >= 2.5, 'é' > 'z', 1 in numbers, 'x' not in tool, 'B' in 'ABC', 1 in missing
not 1 == 2, 0 or 'x', 1 and [], '' or nothing, 1 if 0 else 2 if 0 else 3, (1 if 0) ~ ''
'a' "b" '\n\t\x41\u00e9\101\q\'', {'a': {'b': 1}}, {1: 'a', 1: 'b'}, [missing], [1, 2,]
messages, tool, tool.name, tool['items'], numbers.0, numbers[-1], numbers[9], [[1, 2]].0.1
messages[::-1][0].role, numbers[1:], numbers[:-1], numbers[-9:9:2], numbers[2:0:-1], numbers[::-9]
messages[1].content[3:8], messages[1].content[::-1], 'añb'[1], 'añb'[-4], nothing.x, numbers.x
tool.items() | list, tool.keys() | list, tool.values() | list, tool.get('x'), tool.get('x', 1)
' a  b '.split(), ' a  b c '.split(none, 1), 'a,b,,'.split(','), 'a,b,c'.split(',', maxsplit=1)
' a\n'.strip(), 'xyaxy'.lstrip('yx'), 'é.é'.rstrip('é'), 'xx'.strip('x'), '\x1f\u00a0a'.strip()
'ab'.startswith('a'), 'ab'.endswith(('x', 'b')), 'éab'.find('b'), 'a'.find('x'), '-'.join('abc')
'aaa'.replace('a', 'bb', 2), "it's a-b".title(), 'aB'.upper(), 'aB'.lower(), 'aB c'.capitalize()
messages | map(attribute='content') | map('upper') | list, messages[3].content | lower
messages[3].content | title, messages[3].content.title(), 'ßa' | capitalize, 'ǆ' | capitalize
messages | tojson, messages | tojson(true), tool | tojson(indent=2), {1: 2, none: 3} | tojson
tool | tojson(sort_keys=true, separators=(',', ':')), numbers | tojson(indent=0), '\x7f' | tojson
missing | default('a'), '' | default('a'), '' | d('a', true), missing | length, 'é猫' | count
' 12 ' | int, '1.9' | int, 'x' | int(7), -2.7 | int, '1e3' | float, nothing | float, -3 | abs
'a\nb\n\nc\n' | indent(2), 'a\r\n\nb' | indent('>', first=true, blank=true), '' | indent(2, true)
' a ' | trim, 1 | string, 'aa' | replace('a', 1), nothing | trim, missing | upper
numbers | first, numbers | last, [] | first, numbers | min, numbers | max, numbers | sum
numbers | sort, ['b', 'A', 'a'] | sort(reverse=true), numbers | unique | list, 'ab' | reverse
numbers | reverse | list, numbers | join(', '), messages | join('/', attribute='role')
tool | dictsort, tool | dictsort(true), {'a': 2, 'b': 1} | dictsort(by='value'), tool | items | list
messages | selectattr('role', 'equalto', 'user') | list, messages | rejectattr('calls') | list
numbers | select('odd') | list, numbers | reject('in', [1, 2]) | list, nothing | select | list
messages | map(attribute='calls', default=0) | list, [[[1]]] | map(attribute='0.0') | list
1 if [] | select else 0, range(3) | list, range(5, 0, -2) | list, range(2) | length, dict(a=1)
missing is defined, missing is not undefined, nothing is none, 1 is true, true is true, 0 is false
true is number, true is integer, 1.0 is float, 1 is boolean, tool is mapping, 'a' is string
'a' is sequence, tool is sequence, 1 is iterable, nothing is iterable, missing is iterable
4 is even, 9 is divisibleby 3, 1 is eq(1), 1 is lt 2, 0 is sameas false, 1 is in [1] and 2
strftime_now('%Y') | length, namespace(a=1).a, namespace({'b': 2})['b']
""".strip().splitlines()

TEMPLATES = [
    *(f"{{{{ {expression} }}}}" for expression in EXPRESSIONS),
    "{% for m in messages if m.role != 'system' %}{{ loop.index0, loop.index, loop.first, "
    "loop.last, loop.length, loop.revindex, loop.revindex0, loop.previtem, loop.nextitem }}"
    "{% endfor %}",
    "{% for n in numbers %}{% if n == 1 %}{% continue %}{% elif n == 2 %}{% break %}{% else %}"
    "{{ n }}{% endif %};{% endfor %}",
    "{% for n in [] %}a{% else %}b{% endfor %}{% for n in missing %}c{% endfor %}",
    "{% for n in numbers %}{% break %}{% else %}a{% endfor %}"
    "{% for n in numbers %}{% continue %}{% else %}b{% endfor %}",
    "{% for k, v in tool.items() %}{% for c in k %}{{ loop.index }}{% endfor %}{{ loop.index }}"
    "{% endfor %}{% for i, (a, b) in [(1, 'xy')] %}{{ b }}{% endfor %}",
    "{% set x = 1 %}{% for n in numbers %}{{ x }}{% set x = x + n %}{{ x }}{% endfor %}{{ x }}",
    "{% set ns = namespace(sum=0) %}{% for n in numbers %}{% set ns.sum = ns.sum + n %}"
    "{% endfor %}{{ ns.sum }}{% if true %}{% set a, b = 1, 2 %}{% endif %}{{ b }}",
    "{% macro f(a, b=a ~ '!', c=none) %}{{ a }}{{ b }}{{ c }}{{ late }}{% endmacro %}"
    "{% set late = 1 %}{{ f('x') }}{{ f(1, c=2) | upper }}{{ f() }}",
    "{% macro down(n) %}{{ n }}{% if n %}{{ down(n - 1) }}{% endif %}{% endmacro %}{{ down(20) }}",
    "{% set s | upper %}a{% set y = 1 %}{{ y }}{% endset %}{{ s }}{{ y }}"
    "{% filter trim | title %} ab {% endfilter %}{% generation %}c{% endgeneration %}",
    "{{ '<' | safe }}{{ '<' ~ '>' | safe }}{% if false %}{{ 1 | nonesuch }}{% endif %}",
    "a\r\nb\rc { } {{ '}}' }}{# {{ #}\n\n",
    "",
]


def render(probe, *templates):
    return probe([{"template": source, "variables": VARIABLES} for source in templates])


def reference(source):
    return compile_template(source).render(**VARIABLES)


@pytest.mark.parametrize("source", TEMPLATES, ids=range(len(TEMPLATES)))
def test_renders_as_jinja2(probe, source):
    assert render(probe, source) == [reference(source)]


def test_white_space_around_tags(probe):
    rng = random.Random(0)

    def piece():
        left, right = rng.choices(["", "", "-", "+"], k=2)
        tag = rng.choice(
            [
                f"{{%{left} set x = 1 {right}%}}",
                f"{{#{left} note {right}#}}",
                f"{{{{{left} 1 {right.strip('+')}}}}}",
                "",
            ]
        )
        return tag + "".join(
            rng.choices([" ", "\t", "\n", "\r\n", "\u00a0", "a"], k=rng.randrange(4))
        )

    sources = ["".join(piece() for _ in range(5)) for _ in range(500)]
    assert render(probe, *sources) == [reference(source) for source in sources]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("\n\n{{ missing.role }}", "line 3 of the model's chat template: 'missing' is undefined"),
        ("{{ raise_exception('Roles must alternate') }}", "Roles must alternate"),
        ("{{ 'a' + 1 }}", "expected a string"),
        ("{{ 1 // 0 }}", "division by zero"),
        ("{{ numbers | select | length }}", "length"),
        ("{{ numbers.append(1) }}", "append"),
        ("{% if 1 %}", "endif"),
        ("{% endfor %}", "endfor"),
        ("{{ 'a }}", "not closed"),
        ("{{ 1", "}}"),
        ("{% set a, b = numbers %}", "unpack"),
    ],
)
def test_fails_where_jinja2_does(probe, source, cause):
    with pytest.raises((jinja2.TemplateError, TypeError, ValueError, ZeroDivisionError)):
        reference(source)
    assert cause in render(probe, source)[0]["error"]


def repeated(first, step):
    loop = "{% for _ in range(999) %}{% set ns.x = " + step + " %}{% endfor %}"
    return "{% set ns = namespace(x=" + first + ") %}" + loop


REFUSALS = {
    "the tag 'include'": "{% include 'other' %}",
    "the filter 'wordwrap'": "{{ 'a' | wordwrap }}",
    "the test 'lower'": "{{ 'a' is lower }}",
    "calling 'zfill'": "{{ 'a'.zfill(3) }}",
    "a chain of comparisons": "{{ 1 < 2 < 3 }}",
    "'safe'": "{{ '<' + 'a' | safe }}",
    "64 bits": repeated("2", "ns.x * 2"),
    "steps": "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
    "range() is longer": "{{ range(100001) }}",
    "longer than 64 MiB": repeated("'a'", "ns.x + ns.x"),
    "larger than 128 MiB": repeated("1", "[ns.x, ns.x]"),
    "longer than 1 MiB": "a" * 2**20 + "a",
    "deeper than 64": repeated("1", "[ns.x]"),
    "deeper than 64 levels": "{{ " + "(" * 50_000 + " }}",
    "is deeper than 64 levels": "{% if 1 %}" * 50_000,
    "deeper than 400": "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    "deeper than 400 levels": "{{ 1" + " + 1" * 50_000 + " }}",
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_names_the_construct_or_limit_that_it_refuses(probe, cause):
    assert cause in render(probe, REFUSALS[cause])[0]["error"]


def test_a_damaged_template_renders_as_jinja2_or_fails(probe):
    rng = random.Random(1)
    sources = []
    for source in rng.choices(TEMPLATES[:-1], k=1500):
        at = rng.randrange(len(source))
        sources.append(
            source[:at] + rng.choice(["", *"(,.|-'1 "]) + source[at + rng.randrange(4) :]
        )
    for source, ours in zip(sources, render(probe, *sources), strict=True):
        if not isinstance(ours, str):
            continue
        try:
            expected = reference(source)
        except Exception:  # We accept a few things that Jinja2 does not.
            continue
        assert ours == expected, source
