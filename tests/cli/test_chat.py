from contextlib import contextmanager

import pytest
from cli.harness import READY, Terminal, save_pages, wait_until

UP, LEFT, HOME, BACKSPACE, CTRL_C, CTRL_D = "\x1b[A", "\x1b[D", "\x01", "\x7f", "\x03", "\x04"


class Chat:
    """Keys go to a terminal and answers to a file, where they can be compared byte for byte."""

    def __init__(self, terminal, answers):
        self.terminal = terminal
        self.answers = answers
        self.wait()

    def wait(self):
        self.shown = self.terminal.expect(READY)
        self.terminal.wait_for_key_mode()
        return self.answers.read().decode()

    def say(self, keys):
        self.terminal.type(keys + "\r")
        return self.wait()


@pytest.fixture
def start_chat(tmp_path):
    @contextmanager
    def start(command):
        path = tmp_path / "answers"
        with (
            open(path, "wb") as sink,
            open(path, "rb") as answers,
            Terminal(command(LC_ALL="C"), sink) as terminal,
        ):
            yield Chat(terminal, answers)
            terminal.type(CTRL_D)
            terminal.finish()

    return start


@pytest.fixture
def vlm(vlm):
    """Long enough that answers to unlike questions part ways."""
    return vlm("-n", 32)


def test_it_remembers_until_cleared(vlm, start_chat):
    alone = vlm("-p", "Why?").output()
    with start_chat(vlm) as chat:
        assert chat.say("Why?") == alone
        assert chat.say("Why?") not in ["", alone]
        assert chat.say("/clear") == ""
        assert chat.say("Why?") == alone


def test_editing_history_and_pasting(vlm, start_chat):
    with start_chat(vlm) as chat:
        expected = vlm("-p", "Où est 猫?").output()
        assert chat.say(f"est 犬{BACKSPACE}?{LEFT}猫{HOME}Où ") == expected
        chat.say("/clear")
        assert chat.say(UP + UP) == expected
        chat.say("/clear")
        assert chat.say("\x1b[200~One\rTwo\x1b[201~!") == vlm("-p", "One\nTwo!").output()


def test_paths_as_typed_and_as_dragged_in(vlm, start_chat, tmp_path):
    path = save_pages(tmp_path / "Jo's café 1.png", [1])
    expected = vlm("--image", path, "-p", "What's this?").output()
    assert expected != vlm("-p", "What's this?").output()
    quoted = "'" + str(path).replace("'", "'\\''") + "' "
    escaped = str(path).replace(" ", "\\ ").replace("'", "\\'")
    with start_chat(vlm(HOME=tmp_path)) as chat:
        for form in [path, quoted, escaped, f'"{path}"', path.as_uri(), f"~/{path.name}"]:
            for line in [f"/image {form}", f"{form}"]:
                assert chat.say(line) == ""
                assert "Added 1 image." in chat.shown
                assert chat.say("What's this?") == expected
                chat.say("/clear")
        assert chat.say(f"What's {quoted}this?") == expected
    with start_chat(vlm("--image", path)) as chat:
        path.write_bytes(b"")
        assert chat.say("What's this?") == expected


def test_mistakes_leave_no_trace(vlm, start_chat, tmp_path):
    cut = save_pages(tmp_path / "cut.jpg", [1])
    cut.write_bytes(cut.read_bytes()[:-200])
    with start_chat(vlm("-c", 400)) as chat:
        for line, shown in [
            ("", ""),
            ("/help", "/image PATH"),
            ("/imgae", "see /help"),
            ("/image", "needs a path"),
            ("/image absent.png", "No such file"),
            (f"What is {cut} ?", f"vlm-run: {cut}"),
            ("1 " * 400, "/clear starts afresh"),
        ]:
            assert chat.say(line) == ""
            assert shown in chat.shown
        chat.terminal.type("never mind")
        chat.terminal.expect("never mind")
        chat.terminal.type(CTRL_C)
        chat.wait()
        assert chat.say("Why?") == vlm("-p", "Why?").output()


def test_ctrl_c_stops_the_answer_and_keeps_the_conversation(vlm, start_chat):
    def interrupt(chat, question):
        chat.terminal.type(question + "\r")
        answer = bytearray()
        wait_until(lambda: answer.extend(chat.answers.read()) or len(answer) > 200)
        chat.terminal.type(CTRL_C)
        chat.wait()
        return answer[:200]

    with start_chat(vlm("-n", -1, "-c", 1_000_000)) as chat:
        first = interrupt(chat, "Why?")
        assert interrupt(chat, "Why?") != first
        chat.say("/clear")
        assert interrupt(chat, "Why?") == first
