"""The chat page, in Chromium."""

import json
import shutil

import pytest
from cli.harness import PATIENCE_S
from cli.serve.serving import about, data_uri

pytestmark = pytest.mark.full

MARKUP = "<img src=x onerror='document.title=1'><b>bold</b>"


class Page:
    def __init__(self, browser, server):
        self.browser = browser
        browser.get(server.url)

    def __getitem__(self, name: str):
        return self.browser.find_element("id", name)

    def all(self, selector: str) -> list:
        return self.browser.find_elements("css selector", selector)

    def wait(self, condition) -> None:
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.browser, PATIENCE_S, 0.05).until(lambda _: condition())

    def attach(self, path) -> None:
        self["file"].send_keys(str(path))
        self.wait(lambda: self.all("#pictures img"))

    def ask(self, question: str) -> None:
        self["question"].send_keys(question + "\n")
        self.wait(self["send"].is_displayed)

    def answers(self) -> list[str]:
        # As JSON, since the driver cannot carry every character of a random answer.
        script = "return JSON.stringify(arguments[0].textContent)"
        texts = (self.browser.execute_script(script, p) for p in self.all(".assistant > p"))
        return [json.loads(text) for text in texts]


@pytest.fixture(scope="module")
def browser():
    from selenium import webdriver

    if not (driver := shutil.which("chromedriver")):
        pytest.skip("chromium-driver is not installed")
    options = webdriver.ChromeOptions()
    for flag in [
        "--headless",
        "--no-sandbox",  # It cannot start as a container's root otherwise.
        "--disable-dev-shm-usage",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]:
        options.add_argument(flag)
    options.ignore_local_proxy_environment_variables()
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def test_a_chat_about_a_picture(browser, server, photo):
    page = Page(browser, server)
    page.wait(lambda: page["model"].text == "tiny")
    page.attach(photo)
    page.ask("Hi")
    page.ask("And?")
    messages = about(data_uri(photo.read_bytes()))
    first = server.chat(messages).text()
    messages += [{"role": "assistant", "content": first}, {"role": "user", "content": "And?"}]
    assert page.answers() == [first.lstrip(), server.chat(messages).text().lstrip()]
    assert page.all(".user img")[0].get_property("naturalWidth") == 64
    assert browser.get_log("browser") == []
    page["clear"].click()
    page.ask("Hi")
    assert page.answers() == [server.chat().text().lstrip()]


def test_a_models_text_stays_text(browser, serve, tiny_vlm, tmp_path):
    model = shutil.copytree(tiny_vlm, tmp_path / "model")
    tokenizer = json.loads((model / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    likeliest = serve().chat(logprobs=True).json()["choices"][0]["logprobs"]["content"]
    letter = next(token["token"] for token in likeliest if token["token"] in vocabulary)
    vocabulary[MARKUP.replace(" ", "Ġ")] = vocabulary.pop(letter)
    (model / "tokenizer.json").write_text(json.dumps(tokenizer))

    page = Page(browser, serve("-m", model, "--alias", MARKUP))
    page.ask("Hi")
    assert MARKUP in page.answers()[0]
    page.ask(MARKUP)
    assert page["model"].text == page.all(".user p")[1].text == MARKUP
    assert (page.all("img, b"), browser.title) == ([], "vlm")


def test_stop_ends_the_work_and_keeps_the_answer(browser, serve):
    server = serve("-n", -1, "--temp", 5)
    page = Page(browser, server)
    page["question"].send_keys("Hi\n")
    page.wait(lambda: any(page.answers()))
    page["stop"].click()
    server.wait_for(running=0)
    page.wait(page["send"].is_displayed)
    assert (any(page.answers()), page["error"].text) == (True, "")


def test_a_refusal_is_shown_and_the_question_is_kept(browser, serve, tmp_path):
    page = Page(browser, serve("--api-key", "secret"))
    page.wait(page["key"].is_displayed)
    page["key"].send_keys("secret\t")
    page.wait(lambda: page["error"].text == "")
    (tmp_path / "a.png").write_bytes(b"%PDF-1.4 and so on")
    page.attach(tmp_path / "a.png")
    page.ask("Hi")
    assert "PDF" in page["error"].text
    page.all("#pictures img")[0].click()
    page.ask("")
    assert ([p.text for p in page.all(".user")], len(page.answers())) == (["Hi"], 1)
