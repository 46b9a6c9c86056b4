"""Runs vlm-run on pipes and on a terminal, and makes pictures for it."""

import json
import os
import select
import subprocess
import termios
import time
from pathlib import Path

import numpy as np
from PIL import Image

PATIENCE_S = 120
READY = "\x1b[?2004h> "  # What a chat shows when it waits for a line


def picture(seed: int) -> Image.Image:
    """Blocks of colour, which lossy formats keep and which no two seeds share."""
    blocks = np.random.default_rng(seed).integers(0, 256, (3, 4, 3), dtype=np.uint8)
    return Image.fromarray(blocks).resize((64, 48), Image.Resampling.NEAREST)


def save_pages(path: Path, seeds: list[int], **options) -> Path:
    first, *rest = map(picture, seeds)
    path.parent.mkdir(parents=True, exist_ok=True)
    first.save(path, **options, **({"save_all": True, "append_images": rest} if rest else {}))
    return path


def wait_until(condition) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)


class Command:
    """A command line, which calling extends. A later flag overrides an earlier one."""

    def __init__(self, *words: object, env: dict[str, object] | None = None):
        self.words = [str(word) for word in words]
        self.env = {name: str(value) for name, value in (env or {}).items()}

    def __call__(self, *words: object, **env: object) -> "Command":
        return Command(*self.words, *words, env=self.env | env)

    def under(self, *launcher: object) -> "Command":
        return Command(*launcher, *self.words, env=self.env)

    def start(self, **streams) -> subprocess.Popen:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(self.words, env=os.environ | self.env, **pipes | streams)

    def run(self, stdin: bytes = b"", **streams) -> subprocess.CompletedProcess:
        with self.start(**streams) as process:
            try:
                output, errors = process.communicate(stdin, timeout=PATIENCE_S)
            finally:
                process.kill()
        return subprocess.CompletedProcess(self.words, process.returncode, output, errors.decode())

    def output(self, stdin: bytes = b"") -> str:
        """Of a run that must succeed and have nothing to report."""
        result = self.run(stdin)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.decode()

    def answer(self, stdin: bytes = b"") -> dict:
        """What --json prints, less the timings, so that two answers can be compared."""
        answer = json.loads(self("--json").output(stdin))
        del answer["timings"]
        return answer

    def failure(self, stdin: bytes = b"", status: int = 1) -> str:
        """The one line of a run that must fail with no answer."""
        result = self.run(stdin)
        assert (result.returncode, result.stdout) == (status, b""), result.stderr
        assert result.stderr.startswith("vlm-run: ")
        assert result.stderr.count("\n") == 1, result.stderr
        return result.stderr


class Terminal:
    """A command whose controlling terminal is a pseudo-terminal that the test types on."""

    def __init__(self, command: Command, stdout=None):
        self.master, slave = os.openpty()
        termios.tcsetwinsize(slave, (24, 200))
        command = command(TERM="xterm").under("setsid", "--ctty")
        self.process = command.start(stdin=slave, stdout=stdout or slave, stderr=slave)
        os.close(slave)
        self.unread = b""

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def wait_for_key_mode(self) -> None:
        """Until the editor takes over, the terminal itself would act on editing keys."""
        wait_until(lambda: not termios.tcgetattr(self.master)[3] & termios.ICANON)

    def _read_more(self) -> bool:
        assert select.select([self.master], [], [], PATIENCE_S)[0], self.unread
        try:
            self.unread += os.read(self.master, 1 << 16)
        except OSError:  # Linux's way to say that the other side has closed
            return False
        return True

    def expect(self, text: str) -> str:
        """Returns what was shown before `text`."""
        while text.encode() not in self.unread:
            assert self._read_more(), self.unread
        before, self.unread = self.unread.split(text.encode(), 1)
        return before.decode()

    def finish(self, status: int = 0) -> str:
        """Returns the rest of what was shown."""
        while self._read_more():
            pass
        assert self.process.wait(PATIENCE_S) == status, self.unread
        return self.unread.decode()
