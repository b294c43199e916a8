"""A notice as the body that each kind of webhook accepts. Names in it stay text: none can mention or link."""

import re
from typing import Any

import msgspec

from spark_profiler.formats.notices import Notice
from spark_profiler.model.channels import Service

# Teams takes about 28 kB, Google Chat 32,000 bytes, and Slack 40,000 characters. This fits each, whatever the script.
_MOST_CHARACTERS = 3_500
_MOST_LINES = 60
_LONGEST_LINE = 700
_ZERO_WIDTH_SPACE = "\u200b"


def webhook_body(service: Service, notice: Notice, profile_json: str | None = None) -> bytes:
    """Chat services take no attachments, so only a plain JSON webhook gets the profile."""
    if service == "json":
        attached = {} if profile_json is None else {"profile": msgspec.Raw(profile_json)}
        return msgspec.json.encode({"text": notice.text, **notice.fields, **attached})
    body_for = {"slack": _slack, "teams": _teams, "google_chat": _google_chat}[service]
    return msgspec.json.encode(body_for(_shorten(notice.text)))


def _slack(text: str) -> dict[str, Any]:
    """Slack reads <...> as a mention or a link, and asks for exactly these three escapes."""
    escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return {"text": escaped, "mrkdwn": False}


def _teams(text: str) -> dict[str, Any]:
    """A workflow answers 202 to any body, and then posts only Adaptive Cards. A TextRun is not read as Markdown."""
    title = {"type": "TextBlock", "text": "spark-profiler", "weight": "Bolder"}
    lines = [
        {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]} for line in text.splitlines() if line
    ]
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [title, *lines],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return {"type": "message", "attachments": [attachment]}


def _google_chat(text: str) -> dict[str, Any]:
    """Google Chat refuses unknown fields and has no escapes, so the text goes in a code block.

    An invisible character keeps a name from closing the block, and from being a mention such as <users/all>.
    """
    inert = re.sub(r"`(?=`)|<(?=[A-Za-z]+[/:])", rf"\g<0>{_ZERO_WIDTH_SPACE}", text)
    return {"text": f"```\n{inert}\n```"}


def _shorten(text: str) -> str:
    lines = [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..." for line in text.splitlines()]
    size = 0
    for number, line in enumerate(lines):
        size += len(line) + 1
        if size > _MOST_CHARACTERS or number == _MOST_LINES:
            return "\n".join([*lines[:number], "The rest does not fit in a chat message."])
    return "\n".join(lines)
