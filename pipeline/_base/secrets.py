"""Keeps the passwords and signatures in URLs out of messages, plans and states."""

import re

_PASSWORD = re.compile(r"(https?://)[^/\s]*@|(://[^/\s:]*:)[^/\s]*@")
#: With no `=`, a question mark is part of a pattern.
_QUERY = re.compile(r"""(://[^?\n]{0,4096}\?)[^\s'"=]*=[^\s'"]*(?<![,:;)])""")
#: A web address has no patterns in its query.
_WEB_QUERY = re.compile(r"""(https?://[^?\s]{0,4096}\?)[^\s'"]+(?<![,:;)])""")


def redacted(text: str) -> str:
    """Replaces the password and the query of each URL in `text` with `...`."""
    if "://" not in text:
        return text
    text = _WEB_QUERY.sub(r"\1...", _PASSWORD.sub(r"\1\2...@", text))
    return _QUERY.sub(r"\1...", text)
