import json
import shutil

import pytest
from support.image_files import noisy_image, smooth_image
from support.packaging import PORTABLE, QUESTION, Question, call


@pytest.fixture(scope="session")
def question(tmp_path_factory, tiny_vlm, vlm_run):
    folder = tmp_path_factory.mktemp("question") / "写真 и модели"
    model = shutil.copytree(tiny_vlm, folder / "model")
    # The examples set no limit on the answer, and a random model never ends one.
    config = json.loads((model / "config.json").read_text())
    config["text_config"]["max_position_embeddings"] = 160
    (model / "config.json").write_text(json.dumps(config))

    # GIF goes through vlm's copy of stb_image, which other libraries have too.
    answers = []
    for name, image in ("other.gif", noisy_image("RGB")), ("猫.gif", smooth_image("RGB")):
        image.save(folder / name)
        flags = ["-m", model, "--image", folder / name, "-p", QUESTION]
        answers.append(vlm_run.json(*flags, env=PORTABLE)["text"])
    assert answers[1] and answers[0] != answers[1], "the answer must depend on the picture"
    return Question(model, folder / "猫.gif", answers[1])


@pytest.fixture(scope="session")
def prefix(tmp_path_factory, build_dir):
    """The build, installed and then moved."""
    folder = tmp_path_factory.mktemp("installed")
    call("cmake", "--install", build_dir, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")
