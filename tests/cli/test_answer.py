import json
import re
import signal
import time
import unicodedata

import pytest
from cli.harness import Terminal

ENDLESS = ["-p", "Hi", "-n", 1_000_000, "-c", 1_000_000]


def test_json_has_the_documented_shape(vlm, photo):
    started = time.monotonic()
    output = vlm("--image", photo, "-p", "Hi", "--json", "--top-logprobs", 3).output()
    elapsed = time.monotonic() - started
    assert output.count("\n") == 1
    answer = json.loads(output)
    timings = answer["timings"]
    keys = "text reasoning finish_reason prompt_ids token_ids logprobs timings isa"
    assert " ".join(answer) == keys
    assert timings.pop("accepted_tokens") <= timings.pop("drafted_tokens")
    assert " ".join(timings) == "load_s image_decode_s encode_s prefill_s first_token_s decode_s"
    assert answer["finish_reason"] == "length"
    assert [len(step) for step in answer["logprobs"]] == [3] * 8
    assert [step[0]["id"] for step in answer["logprobs"]] == answer["token_ids"]
    assert all(entry["logprob"] < 0 for step in answer["logprobs"] for entry in step)
    assert all(seconds > 0 for seconds in timings.values())
    parts = timings["load_s"] + timings["encode_s"] + timings["prefill_s"]
    assert parts < timings["first_token_s"] < elapsed


def test_a_pipe_gets_the_answer_alone(vlm, photo):
    question = vlm("--image", photo, "-p", "Hi")
    assert question.output() == question.answer()["text"].removesuffix("\n") + "\n"


def test_flags_reach_the_engine(vlm):
    question = vlm("-p", "Hi", "-n", 24)
    greedy = question.answer()
    sampled = question("--temp", 5, "--top-k", 0, "--top-p", 1, "--min-p", 0)
    assert sampled("-s", 1).answer() == sampled("-s", 1).answer() != sampled("-s", 2).answer()
    assert sampled("-s", -1).answer() != sampled("-s", -1).answer()
    for narrowest in [("--top-k", 1), ("--top-p", 1e-6), ("--min-p", 1)]:
        assert sampled(*narrowest).answer() == greedy
    assert question("--draft", "off").answer() == greedy
    assert len(question("--system", "Be brief.").answer()["prompt_ids"]) > len(greedy["prompt_ids"])
    assert len(question("--raw").answer()["prompt_ids"]) < len(greedy["prompt_ids"])

    stop = next(letter for letter in greedy["text"][3:] if letter.isalnum())
    stopped = question("--stop", "[never]", "--stop", stop).answer()
    assert stopped["finish_reason"] == "stop"
    assert stopped["text"] == greedy["text"].partition(stop)[0]


def test_a_terminal_gets_progress_and_timings(vlm, photo):
    with Terminal(vlm("--image", photo, "-p", "Hi")) as terminal:
        shown = terminal.finish()
    assert "Loading the model" in shown
    assert re.search(r"\nFirst token [\d.]+ s \(image .*; 8 tokens at .*cut short.*\r\n$", shown)


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_the_model_cannot_drive_a_terminal(vlm, form):
    def controls(text):
        return {letter for letter in text if unicodedata.category(letter) == "Cc"} - set("\r\n\t")

    babble = vlm("-p", "Hi", "--temp", 100, "--top-k", 0, "--top-p", 1, "-n", 1500, "-c", 2000)
    assert "\x1b" in controls(babble.run().stdout.decode())
    with Terminal(babble(*form).under("sh", "-c", 'exec "$@" 2>/dev/null', "sh")) as terminal:
        shown = terminal.finish()
    assert not controls(shown)
    assert ("\\u001b" if form else "\\x1b") in shown


def test_a_message_is_one_harmless_line_whatever_the_name(vlm):
    assert "a \\x1b[2Jb" in vlm("-p", "Hi", "--image", "a\n\x1b[2Jb").failure()


def test_ctrl_c_ends_the_line_and_the_process(vlm):
    with vlm(*ENDLESS).start() as process:
        first = process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        assert (first + process.stdout.read()).endswith(b"\n")
        assert process.wait() == -signal.SIGINT


def test_ctrl_c_still_gives_the_json(vlm, tmp_path):
    with open(tmp_path / "out", "w") as out, Terminal(vlm(*ENDLESS, "--json"), out) as terminal:
        terminal.expect("Answering")
        terminal.type("\x03")
        terminal.finish(status=-signal.SIGINT)
    answer = json.loads((tmp_path / "out").read_text())
    assert answer["finish_reason"] == "cancelled"
    assert answer["token_ids"]


def test_a_closed_pipe_ends_it_quietly(vlm):
    with vlm("-p", "Hi", "-n", -1).start() as process:
        process.stdout.close()
        assert process.wait() == -signal.SIGPIPE
        assert process.stderr.read() == b""


def test_an_answer_that_cannot_be_written_is_a_failure(vlm, photo):
    with open("/dev/full", "w") as full:
        result = vlm("-p", "Hi").run(stdout=full)
    assert result.returncode == 1
    assert result.stderr == "vlm-run: cannot write standard output: No space left on device\n"
    closed = vlm("-p", "Hi", "--image", photo).under("sh", "-c", 'exec "$@" >&-', "sh")
    assert "cannot write standard output" in closed.failure()


def test_models_that_cannot_answer(vlm, tiny_text, photo):
    question = vlm("-p", "Describe this picture in detail.")
    assert "models/typo.gguf" in question("-m", "models/typo.gguf").failure()
    assert str(photo) in question("-m", photo).failure()
    assert "text-only" in question("-m", tiny_text, "--image", photo).failure()
    assert "context" in question("-c", 4).failure()


def test_penalties_change_the_answer(vlm):
    question = vlm("-p", "Go on.", "-n", 40)
    plain = question.answer()["token_ids"]
    for flag in ("--presence-penalty", "--frequency-penalty"):
        assert len(set(question(flag, -2).answer()["token_ids"])) < len(set(plain))


def test_a_schema_comes_as_text_or_as_a_file(program, tiny_vlm, tmp_path):
    question = program("-m", tiny_vlm, "-t", 1, "-p", "Yes or no?")
    schema = '{"const": "yes"}'
    saved = tmp_path / "my schema.json"
    saved.write_bytes(f"\ufeff{schema}\r\n".encode())
    for flags in [("-j", schema), ("--json-schema", saved), ("-jf", saved)]:
        assert json.loads(question(*flags).output()) == "yes"
    assert json.loads(question("--json-schema-file", "-").output(schema.encode())) == "yes"
    assert "absent.json" in question("-j", "absent.json").failure()
    assert "must parse" in question("-j", schema, "--stop", "x").failure()
