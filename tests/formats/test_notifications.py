"""Verdicts as JUnit XML, mail and webhooks, sent to real servers on loopback."""

import json
import pickle
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from helpers import ROOT
from lxml import etree
from servers import PASSWORD, free_port, https_server, smtp_server

import spark_profiler as sp
from spark_profiler import expect
from spark_profiler.checks.rules.base import Measurements
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.model.verdicts import CheckRun, Example

NAME = "zamówienia\r\nBcc: spy@example.com =?utf-8?q?=0ABcc:x?="
OUTCOMES = (
    expect.NullRatio("zip", max=0.2, name="nulls <&\0>").evaluate(Measurements(10, 3, 10)),
    expect.Values("who", ["MARKER1"], name="who").evaluate(Measurements(10, 1, 10, [Example("MARKER2", 1)])),
    expect.Maximum("pay", max=5, name="pay", severity="warn").outcome_for(Decimal("987654")),
    expect.RowCount(min=1, name="rows").outcome_for(10),
)


def verdict_of(found=OUTCOMES):
    source = SourceInfo(TableName(NAME), "delta", "/lake/orders", version=3)
    return sp.Verdict(CheckRun("id", source, 10, 3, found, datetime.now(UTC), 0.5, 1, "0"), None, None)


def email_to(server, **changes):
    settings = {"port": server.port, "user": "loads", "password": PASSWORD, "ca_file": server.ca_file} | changes
    return sp.Email(host="127.0.0.1", sender="Loads <loads@example.com>", to="team@example.com", **settings)


def test_junit_json_and_truth():
    verdict = pickle.loads(pickle.dumps(verdict_of()))
    (suite,) = etree.fromstring(verdict.to_junit().encode())
    assert (suite.get("tests"), suite.get("failures")) == ("4", "2")
    assert [case[0].tag for case in suite] == ["failure", "failure", "system-out", "system-out"]
    assert suite[0][0].get("message") == "Expected at most 20%; found 30% (3 of 10)."
    assert json.loads(verdict.to_json())["passed"] is bool(verdict) is False
    with pytest.raises(sp.GateError, match="failed 2 of 4 rules, with 1 warning"):
        verdict.require()
    assert verdict_of(OUTCOMES[2:]).require().warnings == OUTCOMES[2:3]


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_mail_has_figures_and_no_values(tmp_path, security):
    with smtp_server(tmp_path, security) as server:
        channel = email_to(server, security=security)
        assert sp.notify(verdict_of(OUTCOMES[2:]), channel) == []
        assert sp.notify(verdict_of(), channel) == [channel]
        sp.notify(verdict_of(), channel, profile=sp.load(ROOT / "tests/formats/profile-v1.json"))
    plain, attached = server.messages
    assert "30% (3 of 10)" in plain.get_content()
    assert not any(value in plain.get_content() for value in ("MARKER", "987654"))
    assert (plain["Bcc"], "\n" in plain["Subject"], "zamówienia" in plain["Subject"]) == (None, False, True)
    assert [b"<DataProfile" in part.get_content() for part in attached.iter_attachments()] == [True]
    assert PASSWORD not in repr(channel)


@pytest.mark.parametrize(
    ("server_is", "changes", "cause"),
    [
        ({}, {"ca_file": ""}, "CERTIFICATE_VERIFY_FAILED"),
        ({"name": "other.example.com"}, {}, "mismatch"),
        ({"security": "none"}, {}, "STARTTLS"),
    ],
)
def test_nothing_goes_to_a_server_that_is_not_verified(tmp_path, server_is, changes, cause):
    with smtp_server(tmp_path, **server_is) as server, pytest.warns(sp.ProfilerWarning, match=cause):
        assert sp.notify(verdict_of(), email_to(server, **changes)) == []
    assert server.logins == server.messages == []


def test_a_failed_channel_hides_neither_the_verdict_nor_the_next_and_shows_no_secret(tmp_path):
    (tmp_path / "web").mkdir()
    with smtp_server(tmp_path) as mail, https_server(tmp_path / "web") as web:
        hooks = [sp.Webhook(f"{web.url}/{path}", {"X-Key": "k3y"}, web.ca_file) for path in ("broken", "moved", "ok")]
        failing = [email_to(mail, password="wr0ng"), email_to(mail, port=free_port()), sp.Webhook(f"{web.url}/ok")]
        with pytest.warns(sp.ProfilerWarning) as said:
            assert sp.notify(verdict_of(), [*failing, *hooks]) == hooks[2:]
    warnings = [str(one.message) for one in said if one.category is sp.ProfilerWarning]
    assert len(warnings) == 5
    assert not any(secret in text for text in warnings for secret in ("wr0ng", "broken", "moved"))
    assert [request.path for request in web.requests] == ["/broken", "/moved", "/ok"]
    sent = web.requests[-1]
    assert (sent.headers["X-Key"], [one["figure"] for one in sent.json["outcomes"]]) == ("k3y", [0.3, 0.9, None])
    assert not any(value in json.dumps(sent.json) for value in ("MARKER", "987654"))


@pytest.mark.parametrize(
    "make",
    [
        lambda: sp.Webhook("file:///etc/s3cret"),
        lambda: sp.Webhook("https://a:s3cret@example.com"),
        lambda: sp.Webhook("https://example.com", {"X-Key": "s3cret\n"}),
        lambda: sp.Email(host="h", sender="a@example.com\nBcc: b@example.com", to="a@example.com"),
        lambda: sp.Email(host="h", sender="a@b", to="a@b", user="u", password="s3cret", security="none"),
    ],
)
def test_unsafe_channels_are_refused(make):
    with pytest.raises(sp.RequestError) as caught:
        make()
    assert "s3cret" not in str(caught.value)
