"""Many clients, clients that leave, and the end of the server."""

import json
import random
import signal
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from cli.harness import wait_until
from cli.serve.serving import CHAT, ENDLESS, HELLO, about, data_uri, png, receive

HOURS_OF_PREFILL = [{"role": "user", "content": "a b " * 200_000}]


def test_requests_share_a_batch_and_get_their_own_answers(serve):
    server = serve("--cache-ram", 0)
    questions = [about(data_uri(png(seed))) for seed in range(7)]
    alone = [server.chat(question).text() for question in questions]
    endless = server.send(CHAT, ENDLESS)
    server.wait_for(running=1)
    connections = [server.send(CHAT, {"messages": question}) for question in questions]
    assert [receive(connection).text() for connection in connections] == alone
    assert server.metric("answers_total", finish_reason="cancelled") == 0
    endless.close()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("messages", [HELLO, HOURS_OF_PREFILL], ids=["answer", "prefill"])
def test_a_client_that_leaves_stops_its_work(serve, messages, stream):
    server = serve("--parallel", 1)
    running = server.send(CHAT, ENDLESS | {"messages": messages, "stream": stream})
    server.wait_for(running=1)
    waiting = server.send(CHAT, ENDLESS | {"stream": stream})
    server.wait_for(running=1, waiting=1)
    waiting.close()
    server.wait_for(running=1, waiting=0)
    running.close()
    assert server.chat().text()
    wait_until(lambda: server.metric("answers_total", finish_reason="cancelled") == 2)


def test_a_client_may_leave_during_the_tower(serve, smolvlm):
    server = serve("-m", smolvlm, "-c", 0)
    connection = server.send(CHAT, {"messages": about(data_uri(png(1)))})
    server.wait_for(running=1)
    connection.close()
    server.wait_for(running=0)
    assert server.metric("cache_bytes") == server.metric("generated_tokens_total") == 0


def test_a_full_queue_gets_503_and_a_waiting_stream_is_kept_alive(serve):
    server = serve("--parallel", 1, "--max-queue", 1, "--sse-ping-interval", 1)
    running = server.send(CHAT, ENDLESS)
    server.wait_for(running=1)
    waiting = server.send(CHAT, {"messages": HELLO, "stream": True}).getresponse()
    assert waiting.headers["Content-Type"] == "text/event-stream"
    full = server.chat(stream=True)
    assert "queue is full" in full.error(503)
    assert full.headers["Retry-After"] == "1"
    assert server.request("/health").status == 200
    assert b": keep-alive\n" in iter(waiting.readline, b"")
    running.close()
    assert waiting.read().endswith(b"data: [DONE]\n\n")
    assert server.chat().text()


def test_requests_hold_bounded_memory(serve):
    server = serve("--max-request-size", 1)
    nearly_all = b" " * ((1 << 20) - 1)
    uploads = [server.send(CHAT, nearly_all, Content_Length=str(1 << 20)) for _ in range(8)]
    wait_until(lambda: server.metric("request_bytes") == 8 * len(nearly_all))
    assert "8 MiB of memory" in server.chat().error(503)
    for upload in uploads:
        upload.close()
    wait_until(lambda: server.metric("request_bytes") == 0)
    assert server.chat().text()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_with_every_client_told(serve, stop):
    server = serve("-v")
    idle = server.connect()
    idle.connect()
    whole = server.send(CHAT, ENDLESS)
    stream = server.client().chat.completions.create(model="any", **ENDLESS, stream=True)
    server.wait_for(running=2)
    server.process.send_signal(stop)
    with pytest.raises(openai.APIError, match="shutting down"):
        list(stream)
    assert "shutting down" in receive(whole).error(503)
    server.finish()
    assert f"POST {CHAT} 503" in server.log


def test_2000_mixed_requests_leave_it_answering(serve):
    server = serve("--cache-ram", 4, "--max-slices", 1, "-n", 3)
    expected = server.chat().text()
    images = [data_uri(png(seed)) for seed in range(50)]

    def send(seed: int) -> None:
        draw = random.Random(seed)
        messages = draw.choice([HELLO, HELLO, about(draw.choice(images))])
        body = {"messages": messages, "stream": draw.random() < 0.5}
        text = json.dumps(body)
        cut = text[: draw.randrange(len(text))]
        match draw.randrange(6):
            case 0:
                assert server.chat().text() == expected
            case 1:
                assert server.request(CHAT, body).status == 200
            case 2:
                server.request(CHAT, cut).error()
            case 3:
                server.request(CHAT, body | {"messages": about(draw.choice(images)[:-60])}).error()
            case 4:
                server.send(CHAT, cut, Content_Length=str(len(text))).close()
            case 5:
                connection = server.send(CHAT, body | {"max_tokens": -1})
                if body["stream"]:
                    connection.getresponse().close()
                connection.close()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(send, range(2000)))
    server.wait_for(running=0)
    wait_until(lambda: server.metric("request_bytes") == 0)
    # No place in the queue was lost. The last to leave may still be giving theirs back.
    wait_until(lambda: server.chat(n=72).status == 200)
    assert server.metric("responses_total", status="500") == 0
