"""Sending mail and webhooks. Certificates and host names are always verified."""

import smtplib
import ssl
import urllib.request
from collections.abc import Mapping
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr
from http.client import HTTPException
from typing import Any

import msgspec

from spark_profiler.model.channels import Email, Webhook

SENDING_ERRORS = (OSError, HTTPException, ValueError)

_SECONDS = 30


def send_mail(email: Email, subject: str, text: str, profile_xml: str | None) -> None:
    message = EmailMessage()
    message["From"], message["To"] = email.sender, ", ".join(email.to)
    message["Subject"] = " ".join(subject.replace("=?", "= ?").split())  # a name must not add a header, even encoded
    message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain=parseaddr(email.sender)[1].split("@")[-1])
    message.set_content(text, cte="quoted-printable")
    if profile_xml is not None:
        message.add_attachment(profile_xml.encode(), "application", "xml", filename="profile.xml")
    context, address = ssl.create_default_context(cafile=email.ca_file or None), (email.host, email.port or 0)
    is_wrapped = email.security == "tls"
    with (
        smtplib.SMTP_SSL(*address, timeout=_SECONDS, context=context)
        if is_wrapped
        else smtplib.SMTP(*address, timeout=_SECONDS) as server
    ):
        if email.security == "starttls":
            server.starttls(context=context)  # it raises if the server offers none
        if email.user:
            server.login(email.user, email.password)
        if refused := server.send_message(message):
            raise smtplib.SMTPException(f"the server refused {len(refused)} of the recipients, and took the others")


def post(webhook: Webhook, payload: Mapping[str, Any], profile_json: str | None) -> None:
    attached = {} if profile_json is None else {"profile": msgspec.Raw(profile_json)}
    headers = {"Content-Type": "application/json", "User-Agent": "spark-profiler", **webhook.headers}
    request = urllib.request.Request(webhook.url.strip(), msgspec.json.encode({**payload, **attached}), headers)
    secure = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=webhook.ca_file or None))
    urllib.request.build_opener(secure, _NoRedirects).open(request, timeout=_SECONDS).close()


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would lose the body and look like success, and would hand the headers to another host."""

    def redirect_request(self, *_: Any) -> None:
        return None
