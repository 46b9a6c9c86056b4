"""Runs docs/python.md's examples with the trained default model. test_ray.py runs the last."""

from python.questions import EXAMPLES, ROOT, python


def test_the_examples_give_sensible_answers(smolvlm):
    script = "".join(EXAMPLES[:-1])
    script += "assert 'red' in model.ask('What colour is this?', red, max_slices=1).text.lower()\n"
    script += "assert isinstance(parsed, Receipt) and len(chat.messages) == 4\n"
    output = python(script)(HF_HUB_OFFLINE=1).under("env", "--chdir", ROOT).output()
    assert "20.40" in output.splitlines()[0]
