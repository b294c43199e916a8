"""A document as a file that needs nothing else, and as a frame for a notebook."""

import base64
import hashlib
import html
import json
from functools import cache
from importlib.resources import files

import msgspec

from spark_profiler.reports.html.blocks import Document

_SCRIPTS = ("dom", "cells", "export", "grid", "charts", "diagram", "scores", "decisions", "blocks", "drill", "app")
_LINE_PIXELS, _LEAST_LINES, _MOST_LINES = 34, 8, 20

_PAGE = """<!DOCTYPE html>
<html lang="en" data-mode="{mode}">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<noscript>This report needs JavaScript. It asks nothing of the network.</noscript>
<script type="application/json" id="document">{document}</script>
<script>{script}</script>
</body>
</html>
"""


def to_json(part: object) -> str:
    """Return JSON that is safe inside a script element. SSIS's files can hold a lone surrogate, which is escaped."""
    text = json.dumps(msgspec.to_builtins(part), ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return text.replace("<", r"\u003c").encode(errors="backslashreplace").decode()


def to_page(document: Document, mode: str = "file") -> str:
    """Only a page in the mode "live" may ask anything, and only of its own server."""
    style, script = _assets()
    policy = f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; img-src data:; base-uri 'none'"
    connections = "; connect-src 'self'" if mode == "live" else ""
    return _PAGE.format(
        mode=mode,
        policy=f"{policy}; form-action 'none'{connections}",
        title=html.escape("".join(filter(str.isprintable, document.pages[0].title))),
        style=style,
        document=to_json(document),
        script=script,
    )


def to_frame(document: Document) -> str:
    """The sandbox keeps the report's styles and scripts from the notebook, and the notebook's from the report."""
    height = _LINE_PIXELS * min(max(document.lines + 2, _LEAST_LINES), _MOST_LINES)
    # Quoted with ', since JSON is full of the other quote and notebooks limit the size of an output.
    page = html.escape(to_page(document, "frame"), quote=False).replace("'", "&#39;")
    return (
        f'<div style="height:{height}px;resize:vertical;overflow:hidden;padding-bottom:12px">'
        f'<iframe title="spark_profiler" sandbox="allow-scripts allow-downloads" srcdoc=\'{page}\''
        ' style="width:100%;height:100%;box-sizing:border-box;border:1px solid #8884;border-radius:8px"></iframe></div>'
    )


@cache
def _assets() -> tuple[str, str]:
    folder = files(__package__).joinpath("assets")
    script = "\n".join(folder.joinpath(f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    return folder.joinpath("report.css").read_text("utf-8"), f'"use strict";\n{script}'


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
