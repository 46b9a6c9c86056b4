import pytest
from support.image_probe import ImageProbe


@pytest.fixture
def probe(build_dir):
    probe = ImageProbe(build_dir / "tests" / "probe-image")
    yield probe
    probe.close()
