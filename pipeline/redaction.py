"""Keeping passwords out of messages and generated settings."""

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
