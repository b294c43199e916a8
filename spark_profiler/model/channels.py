"""Where a notification goes."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct, field
from msgspec.structs import force_setattr

from spark_profiler.model.errors import RequestError
from spark_profiler.model.fields import Port, Secret, Setting
from spark_profiler.model.requests import check_options

_ADDRESS = r'(?:(?:[^<>,;"\r\n]*|"[^"\r\n]*" *)<{0}>|{0})'.format(r'[^\s<>,;@"]+@[^\s<>,;@"]+')
_PORTS = {"starttls": 587, "tls": 465, "none": 25}


class Email(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Mail through an SMTP server, whose certificate is verified against the system's authorities or `ca_file`.

    `security` is "starttls", "tls" for a port that is encrypted from the start, or "none" for a relay without a login.
    """

    host: Setting
    sender: Setting
    to: Annotated[Sequence[Setting], Meta(min_length=1)]
    port: Port | None = None
    security: Literal["starttls", "tls", "none"] | None = None
    user: Setting = ""
    password: Secret = ""
    ca_file: Setting = ""

    def __post_init__(self) -> None:
        if isinstance(self.to, str):
            force_setattr(self, "to", [self.to])
        if not isinstance(self.password, str):
            raise RequestError("Email: the password is not text; pass it as that.")
        check_options(self)
        force_setattr(self, "security", self.security or ("tls" if self.port == _PORTS["tls"] else "starttls"))
        force_setattr(self, "port", self.port or _PORTS[str(self.security)])
        if not all(re.fullmatch(_ADDRESS, address.strip()) for address in (self.sender, *self.to)):
            raise RequestError("Email: sender and each of to must be one address, such as data@example.com.")
        if bool(self.user) != bool(self.password):
            raise RequestError("Email: user and password go together; give both.")
        if self.password and self.security == "none":
            raise RequestError("Email: a password is not sent without TLS; set security to starttls or tls.")

    @property
    def secrets(self) -> list[str]:
        return [self.password]

    def __repr__(self) -> str:
        return "the e-mail"


class Webhook(Struct, frozen=True, forbid_unknown_fields=True):
    """A JSON POST. The `url` counts as a secret, since a chat service's is all that it takes to write there."""

    url: Secret
    headers: Mapping[str, Setting] = field(default_factory=dict)
    ca_file: Setting = ""

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url.strip())
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
        except (ValueError, AttributeError):
            is_valid = False
        if not is_valid:
            raise RequestError("Webhook: the url must begin with https:// or http://, and a login belongs in headers.")
        if not all(isinstance(text, str) and text.isprintable() for pair in self.headers.items() for text in pair):
            raise RequestError("Webhook: each header must be one line of text; look for a line break at its end.")

    @property
    def secrets(self) -> list[str]:
        parts = urlsplit(self.url.strip())
        return [self.url.strip(), parts.path.strip("/"), parts.query, *self.headers.values()]

    def __repr__(self) -> str:
        return "the webhook"


Channel = Email | Webhook
