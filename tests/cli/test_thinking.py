import json
import shutil

import pytest
from cli.harness import READY, Terminal, save_pages

# It has levels of effort, as GLM's has. It shows that it got earlier reasoning by failing.
TEMPLATE = (
    "Effort: {{ reasoning_effort if reasoning_effort in ['low', 'high'] else 'max' }}"
    "{% for m in messages %}{% if m.reasoning_content %}"
    "{{ raise_exception('it remembers') }}{% endif %}<|im_start|>{% for part in m.content %}"
    "{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}{% endfor %}<think>"
)
SWITCH = "{{ '</think>' if enable_thinking is false }}"


@pytest.fixture
def model(tiny_vlm, tmp_path):
    """Its tags take the place of two markers that no picture needs."""
    model = shutil.copytree(tiny_vlm, tmp_path / "model")
    for path in model.glob("tokenizer*.json"):
        text = path.read_text()
        path.write_text(
            text.replace("<row_6_col_5>", "<think>").replace("<row_6_col_6>", "</think>")
        )
    (model / "chat_template.jinja").write_text(TEMPLATE)
    return model


@pytest.fixture
def thinker(vlm, model):
    return vlm("-m", model, "-n", 24, "--reasoning-budget", 8)


def test_standard_output_gets_the_answer_alone(thinker):
    ask = thinker("-p", "Why?")
    answer = ask.answer()
    assert answer["reasoning"]
    assert answer["text"]
    assert ask.output() == answer["text"].removesuffix("\n") + "\n"


def test_a_terminal_shows_the_reasoning_dimmed(thinker, tmp_path):
    ask = thinker("-p", "Why?")
    with open(tmp_path / "answer", "wb") as sink, Terminal(ask, sink) as terminal:
        assert "\x1b[2m" in terminal.finish()
    assert (tmp_path / "answer").read_bytes().decode() == ask.output()


def test_running_out_of_tokens_while_thinking_is_explained(thinker):
    ask = thinker("-p", "Why?", "-n", 6)
    result = ask.run()
    assert (result.returncode, result.stdout) == (0, b"")
    assert "while thinking: raise -n" in result.stderr
    assert ask.answer().items() >= {"text": "", "finish_reason": "length"}.items()


@pytest.mark.parametrize(
    "off", ["--thinking off", "-rea off", "--reasoning-effort none", "--reasoning-budget 0"]
)
def test_off_needs_a_switch(thinker, model, off):
    ask = thinker("-p", "Why?", *off.split())
    assert '"off": this model always thinks' in ask.failure()
    (model / "chat_template.jinja").write_text(TEMPLATE + SWITCH)
    assert ask.answer()["reasoning"] == ""


def test_the_effort_is_one_of_the_templates(thinker):
    ask = thinker("-p", "Why?")
    assert ask("--reasoning-effort", "default").answer() == ask.answer()
    assert ask("--reasoning-effort", "low").answer()["prompt_ids"] != ask.answer()["prompt_ids"]
    assert "choose low, high or max" in ask("--reasoning-effort", "medium").failure()


def test_records_keep_the_reasoning_and_captions_do_not(thinker, tmp_path):
    photo, output = save_pages(tmp_path / "scans" / "a.png", [1]), tmp_path / "out.jsonl"
    run = thinker("-p", "Why?", "--images", photo.parent, "--output", output, "--captions")
    assert "1 image got reasoning and no answer" in run("-n", 6).run().stderr
    assert not photo.with_suffix(".txt").exists()

    output.unlink()
    run.output()
    record = json.loads(output.read_bytes())
    assert record["reasoning"]
    assert photo.with_suffix(".txt").read_bytes().decode() == record["text"]
    for change in [
        "--reasoning-effort low",
        "--reasoning-budget 9",
        "--thinking on",
        "--downsample 4",
    ]:
        assert "other settings" in run(*change.split()).failure()


def test_a_chat_hands_the_reasoning_back(thinker):
    with Terminal(thinker) as terminal:
        for _ in range(2):
            terminal.expect(READY)
            terminal.wait_for_key_mode()
            terminal.type("Why?\r")
        terminal.expect("it remembers")
