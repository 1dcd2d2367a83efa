"""Yes and no, and comparing the codes of a mapping with a source's."""

from unicodedata import normalize

FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}
# YAML reads a bare yes, no, on or off as true or false, and they must still match the cell.
_YAML_WORDS = {"yes": "true", "on": "true", "no": "false", "off": "false"}


def comparable(code: str) -> str:
    """A code as it is compared: without case or padding."""
    code = normalize("NFC", code).strip().casefold()
    return _YAML_WORDS.get(code, code)


def spellings(codes: list[str]) -> set[str]:
    """Everything that a filter on these codes matches, where true stands for any way of saying yes."""
    listed = {comparable(code) for code in codes}
    return listed | {word for word, flag in FLAGS.items() if str(flag).lower() in listed}
