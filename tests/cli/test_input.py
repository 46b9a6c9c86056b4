import os

import pytest
from cli.harness import Command, save_pages


@pytest.fixture
def look(vlm):
    """Log-probabilities tell any two pictures apart."""
    return vlm("-p", "Hi", "--top-logprobs", 1, "--json")


@pytest.mark.parametrize(
    "saved", ["Où?\nIci.", "Où?\nIci.\n", "Où?\r\nIci.\r\n\r\n", "\ufeffOù?\r\nIci.\r\n"]
)
def test_a_saved_prompt_equals_a_typed_one(vlm, tmp_path, saved):
    typed = "Où?\nIci."
    path = tmp_path / "prompt.txt"
    path.write_bytes(saved.encode())
    expected = vlm("-p", typed, "--system", typed).answer()
    assert vlm("-f", path, "--system-file", path).answer() == expected
    assert vlm("--system", typed).answer(saved.encode()) == expected


def test_a_raw_prompt_keeps_its_last_newline(vlm):
    assert vlm("--raw").answer(b"Hi\n") == vlm("--raw", "-p", "Hi\n").answer()


def test_prompts_that_are_refused(vlm, photo, tmp_path):
    assert "UTF-8" in vlm.failure("Hello".encode("utf-16"))
    assert "--image" in vlm.failure(photo.read_bytes())
    assert "16 MiB" in vlm("-f", "/dev/zero").failure()
    assert "No such file" in vlm("-f", tmp_path / "absent").failure()


def test_a_path_in_the_prompt_is_text_with_a_notice(vlm, photo):
    result = vlm("-p", f"What is in {photo} ?").run()
    assert result.returncode == 0
    assert "--image" in result.stderr


def test_every_source_gives_the_same_answer(look, photo, web, tmp_path):
    content = photo.read_bytes()
    odd_name = tmp_path / os.fsdecode(b"-a, \xe9 $(b).txt")
    odd_name.write_bytes(content)
    web.files["/photo"] = content
    web.redirects["/moved"] = "/photo"

    expected = look("--image", photo).answer()
    assert look("--image", save_pages(tmp_path / "other.png", [2])).answer() != expected
    assert look("--image", odd_name).answer() == expected
    assert look("--image", "-").answer(content) == expected
    assert look("--image", "/dev/stdin").answer(content) == expected
    assert look("--image", f"{web.url}/moved").answer() == expected


def test_images_that_are_refused(look, photo, tmp_path):
    content = save_pages(tmp_path / "whole.jpg", [1]).read_bytes()
    for name, damaged in [("empty", b""), ("words", b"Dear diary"), ("cut", content[:-200])]:
        (tmp_path / name).write_bytes(damaged)
        assert f"{tmp_path / name}" in look("--image", tmp_path / name).failure()
    assert "No such file" in look("--image", tmp_path / "absent.png").failure()
    assert "--images" in look("--image", tmp_path).failure()
    os.truncate(photo, 2 << 30)
    assert "1024 MiB" in look("--image", photo).failure()


def test_urls_that_are_refused(look, photo, web):
    web.files = {"/page": b"<html></html>", "/huge": bytes(129 << 20), "/photo": photo.read_bytes()}
    web.redirects = {"/loop": "/loop", "/local": photo.as_uri()}
    for path, cause in [
        ("/absent", "404"),
        ("/page", "/page"),
        ("/huge", "128 MiB"),
        ("/loop", "redirects"),
        ("/local", '"file"'),
    ]:
        assert cause in look("--image", web.url + path).failure()
    web.most_bytes = 50
    assert "cannot fetch" in look("--image", f"{web.url}/photo").failure()


def test_every_page_of_a_tiff_is_shown(look, tmp_path):
    pages = [save_pages(tmp_path / f"{seed}.png", [seed]) for seed in [1, 2]]
    scan = save_pages(tmp_path / "scan.tif", [1, 2])
    assert look("--image", scan).answer() == look("--image", *pages).answer()


def test_a_pdf_equals_its_rendered_pages(look, tmp_path):
    pdf = save_pages(tmp_path / "-scan $(x).bin", [1, 2], format="PDF", title="a\nPages: 7")
    Command("pdftoppm", "-png", "-scale-to", 2048, pdf, tmp_path / "page").output()
    expected = look("--image", tmp_path / "page-1.png", tmp_path / "page-2.png").answer()
    assert look("--image", pdf).answer() == expected
    assert look("--image", "-").answer(pdf.read_bytes()) == expected


def test_pdfs_that_are_refused(look, tmp_path):
    book = save_pages(tmp_path / "book.pdf", list(range(65)))
    assert "65 pages" in look("--image", book).failure()
    assert "poppler-utils" in look("--image", book, PATH=tmp_path).failure()
    assert "cannot read the PDF" in look("--image", "-").failure(book.read_bytes()[:200])
