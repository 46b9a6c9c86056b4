import json
import subprocess

import pytest


@pytest.fixture(scope="session")
def probe(build_dir):
    """For each (schema, documents): what random walks wrote and which documents are accepted."""

    def ask(cases, walks=0):
        requests = [
            {
                "schema": schema if isinstance(schema, str) else json.dumps(schema),
                "walks": walks,
                "documents": list(documents),
            }
            for schema, documents in cases
        ]
        done = subprocess.run(
            [build_dir / "tests" / "probe-schema"],
            input=json.dumps(requests).encode(),
            stdout=subprocess.PIPE,
            check=True,
        )
        return json.loads(done.stdout)

    return ask
