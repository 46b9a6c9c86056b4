import json
import subprocess

import pytest


@pytest.fixture(scope="session")
def probe(build_dir):
    """Answers a list of requests. A failed one gives {"error": message}."""

    def ask(requests, model=None):
        command = [build_dir / "tests" / "probe-text", *([model] if model else [])]
        done = subprocess.run(
            command, input=json.dumps(requests).encode(), stdout=subprocess.PIPE, check=True
        )
        return [answer.get("ok", answer) for answer in json.loads(done.stdout)]

    return ask
