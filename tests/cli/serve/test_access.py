"""Who may call, and where images may come from. Foreign names appear only in headers."""

import base64
import os

import openai
import pytest
from cli.harness import wait_until
from cli.serve.serving import CHAT, HELLO, about, data_uri, png

BODY = {"messages": HELLO}


def test_it_listens_on_loopback(server):
    assert server.host == "127.0.0.1"


@pytest.mark.parametrize("host", ["localhost", "LocalHost:80", "127.0.0.2:1", "[::1]:8080"])
def test_loopback_is_admitted(server, host):
    reply = server.request(CHAT, BODY, Host=host, Origin=f"http://{host}")
    assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (200, f"http://{host}")


@pytest.mark.parametrize(
    "host",
    ["app.test", "localhost.app.test", "127.0.0.1.app.test", "localhost:1@app.test", "192.0.2.1"],
)
def test_foreign_hosts_and_origins_are_refused(server, host):
    for path in "/", "/health", "/v1/models":
        assert f"--allow-host {host}" in server.request(path, Host=f"{host}:8080").error(403)
    for method in "POST", "OPTIONS":
        reply = server.request(CHAT, BODY, method, Origin=f"http://{host}")
        assert f"--allow-origin http://{host}" in reply.error(403)
        assert "Access-Control-Allow-Origin" not in reply.headers


def test_flags_admit_what_they_name(server, serve):
    for origin in "null", "tauri://localhost":
        server.request("/health", Origin=origin).error(403)
    wider = serve(
        *("--allow-host", "Box.test:8080", "--allow-origin", "https://App.test/"),
        *("--allow-origin", "tauri://localhost"),
    )
    for origin in "https://app.test", "tauri://localhost", "http://box.test:1":
        assert wider.request(CHAT, BODY, Host="box.test:1", Origin=origin).text()
    for origin in "http://app.test", "https://app.test:1", "http://box.test:2":
        wider.request(CHAT, BODY, Host="box.test:1", Origin=origin).error(403)
    wider.request("/health", Host="app.test").error(403)
    widest = serve("--allow-host", "*", "--allow-origin", "*")
    assert widest.request(CHAT, BODY, Host="box.test", Origin="null").text()


def test_a_key_guards_all_but_the_page_and_health(serve):
    server = serve("--api-key", "first", "--api-key", "second")
    for key in "first", "second":
        assert server.client(key).chat.completions.create(model="any", messages=HELLO).choices
    for key in "firs", "first1", "*":
        with pytest.raises(openai.AuthenticationError, match="wrong"):
            server.client(key).models.list()
    assert "missing" in server.request(CHAT, b" " * (20 << 20)).error(401)
    server.request("/metrics").error(401)
    assert server.request("/").status == server.request("/health").status == 200

    asked = {"Origin": "http://localhost:3000", "Access_Control_Request_Headers": "authorization"}
    preflight = server.request(CHAT, method="OPTIONS", **asked)
    assert preflight.status == 204
    assert preflight.headers["Access-Control-Allow-Headers"] == "authorization"


def test_the_key_may_come_from_the_environment(serve, vlm_serve):
    server = serve(VLM_API_KEY="secret")
    server.chat().error(401)
    assert server.request(CHAT, BODY, Authorization="bearer secret").text()
    assert "VLM_API_KEY is empty" in vlm_serve("--port", 0, VLM_API_KEY="").run().stderr


def test_base64_is_read_as_tools_write_it(server):
    for content in png(1), png(1) + b"\0", png(1) + b"\0\0":
        url = data_uri(content)
        wrapped = "DATA:application/octet-stream;BASE64," + base64.encodebytes(content).decode()
        forms = [url, url.rstrip("="), wrapped, url.partition(",")[2]]
        assert len({server.chat(about(form)).text() for form in forms}) == 1
    parts = [{"type": "image_url", "image_url": url}, {"type": "text", "text": "Hi"}]
    assert (
        server.chat([{"role": "user", "content": parts}]).text() == server.chat(about(url)).text()
    )


def test_nothing_is_fetched_or_read_without_a_flag(server, web, photo):
    web.files["/a.png"] = png(1)
    assert "--fetch-images" in server.chat(about(f"{web.url}/a.png")).error()
    assert web.requests == []
    assert "--media-path" in server.chat(about(photo.as_uri())).error()
    assert "data:image/jpeg;base64" in server.chat(about(str(photo))).error()


def test_fetching_has_limits(serve, web, photo):
    server = serve("--fetch-images", "--max-request-size", 1)
    web.files |= {"/a.png": png(1), "/large.png": png(1).ljust(600_000)}
    web.redirects |= {"/moved": "/a.png", "/file": photo.as_uri()}
    expected = server.chat(about(data_uri(png(1)))).text()
    for path in "/a.png", "/moved", "/large.png":
        assert server.chat(about(web.url + path)).text() == expected
    assert "status 404" in server.chat(about(f"{web.url}/none")).error()
    assert "cannot be fetched" in server.chat(about(f"{web.url}/file")).error()
    assert "U+0000" in server.chat(about(f"{web.url}/a.png\0.txt")).error()
    assert "over 1 MiB" in server.chat(2 * about(f"{web.url}/large.png")).error(413)


def test_a_stalled_fetch_ends_with_its_time_or_its_client(serve, web):
    web.files["/a.png"], web.most_bytes = png(1), 10
    web.released.clear()
    body = {"messages": about(f"{web.url}/a.png"), "stream": True}
    patient = serve("--fetch-images", "--fetch-timeout", 600)
    connection = patient.send(CHAT, body)
    wait_until(lambda: web.requests)
    connection.close()
    hasty = serve("--fetch-images", "--fetch-timeout", 1)
    assert "raise --fetch-timeout" in hasty.request(CHAT, body).error()
    wait_until(lambda: patient.metric("responses_total", status="499") == 1)


def test_files_are_read_only_within_the_folder(serve, tmp_path, photo):
    folder = tmp_path / "photo"  # The start of the name of a file outside it
    folder.mkdir()
    (folder / "a cat.png").write_bytes(png(2))
    (folder / "link.png").symlink_to(photo)
    os.mkfifo(folder / "pipe")
    server = serve("--media-path", folder)
    expected = server.chat(about(data_uri(png(2)))).text()
    for url in (folder / "a cat.png").as_uri(), "file://a cat.png":
        assert server.chat(about(url)).text() == expected
    for name in photo, "../photo.png", "%2e%2e/photo.png", "link.png", "pipe", "none.png", "":
        assert "within --media-path" in server.chat(about(f"file://{name}")).error()
