import shutil

import pytest
import vlm
from cli.harness import save_pages


@pytest.fixture(scope="session")
def model(tiny_vlm):
    """Its context is so long that only cancelling ends an answer with no other limit."""
    with vlm.Model(tiny_vlm, threads=1, context=10_000_000) as model:
        yield model


@pytest.fixture
def photo(tmp_path):
    return save_pages(tmp_path / "photo.png", [1])


@pytest.fixture
def with_template(tiny_vlm, tmp_path):
    """Loads the tiny model with another chat template, and new spellings for two spare tokens."""

    def load(template: str, opening: str, closing: str) -> vlm.Model:
        folder = shutil.copytree(tiny_vlm, tmp_path / "model")
        for path in folder.glob("tokenizer*.json"):
            text = path.read_text().replace("<row_6_col_5>", opening)
            path.write_text(text.replace("<row_6_col_6>", closing))
        (folder / "chat_template.jinja").write_text(template)
        return vlm.Model(folder, threads=1)

    return load
