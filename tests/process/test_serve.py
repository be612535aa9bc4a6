"""The server as a process: starting, stopping, its log, TLS and limits."""

import re
import signal
import socket

import pytest

from bench.freshet_server import HOST, RequestError, make_certificate
from harness import PATIENCE_S, wait_until
from serving import (
    ENDLESS,
    HUGE,
    NUMBERS,
    PIPELINE,
    dial,
    exchange,
    head,
    open_connections,
    post,
    read_to_end,
)

FREE_PORTS = ["--pg-listen", f"{HOST}:0", "--http-listen", f"{HOST}:0"]


def test_the_first_start_makes_a_password_and_says_where_it_is(freshet, serve):
    server = serve(variables={"FRESHET_PASSWORD": None})
    file = freshet.data / "admin-password"
    made = server.password = file.read_text().strip()
    assert f"admin is in {file}" in server.log
    assert (len(made), file.stat().st_mode & 0o777) == (32, 0o600)
    server.restart()
    assert server.query("SELECT 1 AS n") == [{"n": 1}]

    server.password = server.variables["FRESHET_PASSWORD"] = "pä:ss word"
    server.restart()
    assert server.query("SELECT 1 AS n") == [{"n": 1}]
    assert server.request("GET", "/v1/me", password=made).status == 401
    assert "does not hold the password" in server.log
    assert made not in server.log and server.password not in server.log


def test_sigterm_cancels_requests_rolls_back_and_frees_the_directory(freshet, serve):
    server = serve()
    server.query(PIPELINE + "UPSERT INTO d (id) VALUES (1)")
    session = server.request("POST", "/v1/sessions").lines()[0]["session"]
    assert server.request("POST", f"/v1/query?session={session}", "BEGIN; DELETE FROM d").status == 200
    busy = post(server, "/v1/query", "CREATE TOPIC begun;" + ENDLESS)
    deaf, silent = post(server, "/v1/query", HUGE), dial(server)
    follower = dial(server, head(server, "GET /v1/topics/t?follow=true"))
    assert follower.recv(12) == deaf.recv(12) == b"HTTP/1.1 200"
    wait_until(lambda: server.request("GET", "/v1/topics/begun").status == 200)

    server.stop()
    assert re.search(rb"^HTTP/1.1 503.*57P01", read_to_end(busy), re.S)
    assert b"the server is stopping" in read_to_end(follower)
    assert read_to_end(silent) == b""
    deaf.close()
    assert re.search("stopping on SIGTERM\n.* stopped\n$", server.log)
    assert freshet.rows("SELECT * FROM d") == [{"id": 1}]


def test_a_service_manager_is_told_once_the_server_is_ready(freshet, serve):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")  # Linux chooses a name in the abstract namespace.
        manager.settimeout(PATIENCE_S)
        server = serve(variables={"NOTIFY_SOCKET": "@" + manager.getsockname()[1:].decode()})
        assert manager.recv(100) == b"READY=1"
    server.variables["NOTIFY_SOCKET"] = str(freshet.folder / "absent")
    server.restart()
    wait_until(lambda: "cannot tell NOTIFY_SOCKET" in server.log)
    assert server.query("SELECT 1 AS n") == [{"n": 1}]


def test_port_0_takes_a_free_one_which_the_log_names(serve):
    server = serve()
    server.pg_port = server.http_port = 0
    server.restart()
    assert server.query("SELECT 1 AS n") == [{"n": 1}]
    socket.create_connection((HOST, server.pg_port)).close()


def test_ctrl_c_stops_it_too(serve):
    server = serve()
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(PATIENCE_S) == 0


def test_an_acknowledged_write_and_its_sequence_survive_a_kill(serve):
    server = serve()
    server.query(PIPELINE)
    target = "/v1/topics/t?producer=p&seq=1"
    assert server.request("POST", target, "1\n2").lines() == [{"written": 2, "duplicates": 0}]
    server.restart(hard=True)
    assert server.request("POST", target, "1\n2").lines() == [{"written": 0, "duplicates": 2}]
    assert server.query("AWAIT TRANSFER load; SELECT COUNT(*) AS n FROM d") == [{"n": 2}]


def test_each_event_is_one_line_of_the_log(serve):
    server = serve("--log-requests")
    server.query(PIPELINE)
    server.write("t", ["oops"])
    server.request("GET", "/v1/me", user="eve\nforged")
    wait_until(lambda: 'error: transfer "load" stopped' in server.log)
    assert 'failed for user "eve\\nforged"' in server.log
    assert 'user "admin": POST "/v1/topics/t" 200' in server.log
    for line in server.log.splitlines():
        assert re.match(r"\d{4}-\d\d-\d\dT[\d:.]+Z (note|warning|error): ", line)


@pytest.mark.parametrize("option", ["--pg-listen", "--http-listen"])
def test_listening_beyond_loopback_takes_tls_or_a_flag(freshet, option):
    # The directory cannot be opened, which comes before listening. So nothing listens, whatever is decided.
    command = ["serve", "--data", freshet.file("plain-file", ""), option]
    for address in ["0.0.0.0:0", "[::]:0"]:
        assert "--allow-unencrypted" in freshet(*command, address, code=2).stderr
    tls = make_certificate(freshet.folder)
    for allowed in [["0.0.0.0:0", "--allow-unencrypted"], ["[::]:0", *tls], ["localhost:0"], ["[::1]:0"]]:
        assert "cannot open the data directory" in freshet(*command, *allowed, code=1).stderr


def test_what_keeps_it_from_starting_is_named(freshet, serve):
    server = serve()
    assert "in use by another process" in freshet("serve", *FREE_PORTS, code=1).stderr
    other = ["serve", "--data", "other", "--pg-listen", f"{HOST}:0", "--http-listen"]
    assert f"{server.http_port}" in freshet(*other, f"{HOST}:{server.http_port}", code=1).stderr
    assert "absent.crt" in freshet(*other, f"{HOST}:0", "--tls-cert=absent.crt", "--tls-key=k", code=1).stderr
    freshet.variables["FRESHET_PASSWORD"] = ""
    assert "password" in freshet(*other, f"{HOST}:0", code=1).stderr


def test_with_a_certificate_it_takes_only_tls(freshet, serve):
    server = serve(*make_certificate(freshet.folder))
    assert server.url.startswith("https://")
    assert len(server.query(f"SELECT * FROM {NUMBERS(200_000)}")) == 200_000
    assert b"ok" not in read_to_end(dial(server, head(server, "GET /healthz")))
    downgraded = {"Origin": server.url.replace("https", "http")}
    assert server.request("GET", "/v1/me", headers=downgraded).status == 403

    freshet.variables["FRESHET_PASSWORD"] = server.password
    command = ["SELECT 1 AS n", "--url", server.url]
    assert "--ca-file" in freshet.run(*command, code=1).stderr
    assert freshet.rows(*command, "--ca-file", "server.crt") == [{"n": 1}]


def test_connections_past_the_limit_are_told_so(serve):
    limit = 8  # Closed connections count for a moment longer, and past twice the limit there is no answer.
    server = serve(f"--max-connections={limit}")
    stranger = dial(server, b"GET /")
    held = [dial(server, head(server, "GET /v1/me")) for _ in range(limit)]
    assert [client.recv(12) for client in held] == [b"HTTP/1.1 200"] * limit
    refused = server.request("GET", "/v1/me")
    assert (refused.status, refused.error()["code"]) == (503, "53300")
    assert server.request("GET", "/healthz").status == 200
    for client in [stranger, *held]:
        client.close()
    wait_until(lambda: exchange(server, head(server, "GET /v1/me")).startswith(b"HTTP/1.1 200"))


def test_slow_clients_hold_nobody_up(serve):
    server = serve()
    server.query(PIPELINE + "UPSERT INTO d (id) VALUES (0)")
    unfinished = head(server, "POST /v1/topics/t", Content_Length=100) + b"7\n"
    slow = [dial(server, start) for start in [b"", b"GET /hea", unfinished] * 10]
    deaf = post(server, "/v1/query", HUGE.replace("FROM", "FROM d CROSS JOIN") + " AS numbers")
    assert deaf.recv(12) == b"HTTP/1.1 200"

    server.write("t", ["1"])
    rows = server.query("AWAIT TRANSFER load; DELETE FROM d WHERE id = 0; SELECT * FROM d")
    assert rows == [{"id": 1}]
    for client in [*slow, deaf]:
        client.close()
    wait_until(lambda: open_connections(server) == 0)
    assert len(server.request("GET", "/v1/topics/t").lines()) == 1


def test_a_client_that_stalls_is_dropped(serve):
    server = serve("--login-timeout", "1", "--stall-timeout", "0.5")
    unfinished = head(server, "POST /v1/query", Content_Length=100)
    stalled = [dial(server, start) for start in [b"", b"GET /hea", unfinished, head(server, "GET /healthz")]]
    deaf = post(server, "/v1/query", HUGE)
    assert deaf.recv(12) == b"HTTP/1.1 200"
    with dial(server, b"GET /healthz HTTP/1.1\r\nSlow: ") as dripping, pytest.raises(ConnectionError):
        wait_until(lambda: not dripping.send(b"x", socket.MSG_NOSIGNAL))
    assert [read_to_end(client)[9:12] for client in stalled] == [b"", b"", b"400", b"200"]
    wait_until(lambda: open_connections(server) == 0)
    assert not read_to_end(deaf).endswith(b"\r\n0\r\n\r\n")


def test_hanging_up_cancels_the_script(serve):
    server = serve()
    with post(server, "/v1/query", "CREATE TOPIC begun;" + ENDLESS):
        wait_until(lambda: server.request("GET", "/v1/topics/begun").status == 200)
    wait_until(lambda: open_connections(server) == 0)


def test_a_request_that_is_too_large_or_not_http_ends_only_its_connection(serve):
    server = serve()
    server.query("CREATE TOPIC t")
    write = "POST /v1/topics/t"
    chunked = head(server, write, Transfer_Encoding="chunked")
    for request, status in [
        (b"\x01\x02\r\n\r\n", 400),
        (b"\x00\x00\x00\x08\x04\xd2\x16\x2f", 400),  # PostgreSQL's SSLRequest.
        (b"\x16\x03\x01", 400),  # The start of TLS.
        (b"GET /healthz HTTP/3\r\n\r\n", 400),
        (head(server, "GET /" + "x" * 9000), 414),
        (head(server, "GET /healthz", **{f"h{n}": "x" * 1000 for n in range(40)}), 400),
        (head(server, write, Content_Length=(80 << 20) + 1), 413),
        (head(server, write, Content_Length=10**30, Expect="100-continue"), 413),
        (head(server, write, Content_Length=-1), 400),
        (head(server, write, Content_Length=9) + b"short\n", 400),
        (head(server, write, Content_Length=0, Transfer_Encoding="chunked"), 400),
        (head(server, write, Content_Length=1, Content_Encoding="gzip") + b"x", 400),
        (head(server, write, Content_Length=1, Content_Type="multipart/form-data; boundary=b") + b"x", 400),
        (chunked + b"2\r\na\n\r\n", 400),
        (chunked + b"2\r\na\n\r\nzz\r\n", 400),
        (chunked + b"5100000\r\n" + b"x" * (81 << 20), 413),
    ]:
        answer = exchange(server, request)
        assert answer.startswith(b"HTTP/1.1 %d" % status), request[:200]
        assert answer.count(b"HTTP/1.1 ") == 1 and b'{"error":{"code"' in answer
    assert server.request("POST", "/v1/topics/t", "m\n" * ((1 << 20) + 1)).status == 413
    assert server.request("GET", "/v1/topics/t").body == b""


def test_one_connection_serves_many_requests(serve):
    server = serve()
    query = head(server, "POST /v1/query", Transfer_Encoding="chunked") + b"8\r\nSELECT 7\r\n0\r\n\r\n"
    ignored_body = head(server, "GET /healthz", Content_Length=7) + b"GET / H"
    requests = [
        query,
        ignored_body,
        head(server, "POST /v1/query"),
        head(server, "HEAD /", Connection="close"),
    ]
    answers = read_to_end(dial(server, b"".join(requests)))
    assert re.findall(rb"HTTP/1.1 (\d+)", answers) == [b"200"] * 4
    assert b'{"column0":7}\n' in answers and answers.endswith(b"\r\n\r\n")


def test_a_proxy_that_speaks_http_1_0_gets_a_long_result_without_chunks(serve):
    server = serve()
    script = f"SELECT '{'x' * 10_000}' AS text FROM {NUMBERS(300)}"
    request = head(server, "POST /v1/query", Content_Length=len(script), Connection="Keep-Alive")
    answer = read_to_end(dial(server, request.replace(b"HTTP/1.1", b"HTTP/1.0") + script.encode()))
    headers, body = answer.split(b"\r\n\r\n", 1)
    assert b"Connection: close" in headers and b"chunked" not in headers
    assert body == b'{"text":"%s"}\n' % (b"x" * 10_000) * 300


def test_a_query_past_its_memory_fails_alone(serve):
    server = serve("--query-memory", "16")
    pairs = f"{NUMBERS(5000)} AS a CROSS JOIN {NUMBERS(1000)} AS b"
    with pytest.raises(RequestError) as failure:
        server.query(f"SELECT COUNT(DISTINCT a.n * 5000 + b.n) FROM {pairs}")
    assert failure.value.reply.error()["code"] == "53200"
    assert server.query(f"SELECT COUNT(DISTINCT n) AS n FROM {NUMBERS(10)}") == [{"n": 10}]
