"""Keeping passwords and terminal escapes out of messages, logs and generated settings."""

import re

# Greedy up to the last @, since people paste passwords that hold @, / or a space without escaping them.
_USERINFO = re.compile(r"(\w://[^:/\n]*:).*@")
_PARAMETER = re.compile(
    r"""([\w-]*(?:password|passwd|pwd|secret|token|signature|credential|key)|\bsig)(=|%3D)"""
    r"""('[^']*'|\{[^}]*\}|[^\s&"']+)""",
    re.IGNORECASE,
)


def redact(text: str, mask: str = "***") -> str:
    """The text with the password of every URL or connection string in it replaced."""
    text = _PARAMETER.sub(lambda found: found[1] + found[2] + mask, text)
    return _USERINFO.sub(lambda found: f"{found[1]}{mask}@", text)


def public_address(url: str) -> str:
    """A URL that may be logged. Drivers take secrets under any name, so the whole query is masked."""
    address, mark, _ = redact(url).partition("?")
    return f"{address}?***" if mark else address


def printable(text: str) -> str:
    """The text with a space for each character that a terminal would act on, but for line breaks."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)
