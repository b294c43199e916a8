"""The server's guards."""

import http.client
import json
import threading

import pytest
from reports import profile_of

import spark_profiler as sp
from spark_profiler.reports.html.blocks import Note
from spark_profiler.reports.html.report import compose
from spark_profiler.reports.server import ReportServer


@pytest.fixture
def server():
    def fetch(finding, address):
        server.fetched.append(finding)
        return [Note("rows")]

    def export(finding):
        server.fetched.append(finding)
        yield from [b"x\r\n"] * 1000
        if len(server.fetched) > 1:
            raise sp.SourceError("The files are gone.")

    with ReportServer(*compose([profile_of({"x": ["secret", None]}).run]), fetch, export) as server:
        server.fetched = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def ask(server, path, method="GET", **headers):
    connection = http.client.HTTPConnection(*server.server_address)
    connection.request(method, path.format(token=server.token), headers=headers)
    answer = connection.getresponse()
    return answer.status, answer.read().decode()


def test_it_listens_on_loopback_and_answers_with_the_token(server):
    assert server.server_address[0] == "127.0.0.1"
    assert "secret" in ask(server, "/?token={token}")[1]
    assert json.loads(ask(server, "/rows/0?token={token}")[1]) == [{"block": "note", "content": "rows"}]
    assert len(server.fetched) == 1


@pytest.mark.parametrize(
    ("path", "options", "status"),
    [
        ("/", {}, 403),
        ("/rows/0", {}, 403),
        ("/rows/0?token=%C3%A9", {}, 403),
        ("/?token={token}", {"Host": "127.0.0.1.example.com"}, 403),
        ("/rows/0.csv", {}, 403),
        ("/rows/999.csv?token={token}", {}, 404),
        ("/rows/999?token={token}", {}, 404),
        ("/rows/-1?token={token}", {}, 404),
        ("/rows/0%20OR%201=1?token={token}", {}, 404),
        ("/../README.md?token={token}", {}, 404),
        ("/rows/0?token={token}", {"method": "POST"}, 501),
    ],
)
def test_anything_else_is_refused(server, path, options, status, capsys):
    answer = ask(server, path, **options)
    assert (answer[0], server.fetched, capsys.readouterr().err) == (status, [], "")
    assert "secret" not in answer[1]


def test_an_export_that_fails_halfway_does_not_pass_for_whole(server):
    assert ask(server, "/rows/0.csv?token={token}") == (200, "x\r\n" * 1000)
    with pytest.raises(http.client.IncompleteRead):
        ask(server, "/rows/0.csv?token={token}")


def test_a_port_in_use_is_named(server):
    with pytest.raises(sp.RequestError, match=f"port {server.server_port} cannot be used"):
        sp.report(profile_of({"x": [1]})).server(port=server.server_port)
