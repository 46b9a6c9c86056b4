import numpy as np
import pytest
from support.programs import run


@pytest.fixture
def view_bytes(build_dir, tmp_path):
    """The RGB bytes of the views that a model cuts a picture into, end to end."""

    def cut(model, picture, *downsample):
        probe = build_dir / "tests" / "probe-views"
        result = run(probe, model, picture, tmp_path / "views", *downsample)
        assert result.returncode == 0, result.stderr
        return np.fromfile(tmp_path / "views", np.uint8)

    return cut


@pytest.fixture
def content_pictures(shared_images):
    return sorted((shared_images / "content").iterdir())
