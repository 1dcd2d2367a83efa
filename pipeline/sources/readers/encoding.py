"""The bytes of a text file, as lines of text."""

import codecs
import io

from pipeline.errors import BadInput
from pipeline.sources.findings import Place

_USUAL = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# By chance, a word or two in another encoding can be valid UTF-8 as well. More cannot.
_MOST_BY_CHANCE = 2


def choose_encoding(data: bytes, setting: str | None, place: Place) -> str:
    """The encoding to read the file in. `setting` holds for all but a file that is plainly Unicode."""
    import chardet

    guess = chardet.detect(data, include_encodings=_USUAL, max_bytes=len(data) + 1)["encoding"]
    encoding = codecs.lookup(guess or "utf-8").name
    if setting and not _is_plainly_unicode(data, encoding):
        if encoding == "utf-8" and setting != "utf-8":
            place.say(f"read as {setting}, though it may be UTF-8. If so, save it with a byte order mark.")
        encoding = setting
    elif encoding == "cp1252":
        _check_not_garbled(data)
        place.say("read as Windows-1252. If titles look wrong, set formats.encoding.")
    _check_decodes(data, encoding)
    return encoding


def _is_plainly_unicode(data: bytes, detected: str) -> bool:
    if detected != "utf-8":
        return detected.startswith("utf")
    return sum(not letter.isascii() for letter in set(data.decode(errors="ignore"))) > _MOST_BY_CHANCE


def _check_not_garbled(data: bytes) -> None:
    """Refuse UTF-8 with a few bad bytes, all of whose accents Windows-1252 would garble."""
    as_utf8 = data.decode(errors="ignore")
    good_letters = len(as_utf8) - len(as_utf8.encode("ascii", errors="ignore"))
    bad_bytes = len(data) - len(as_utf8.encode())
    if good_letters >= bad_bytes:
        _check_decodes(data, "utf-8")


def _check_decodes(data: bytes, encoding: str) -> None:
    try:
        data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, errors="ignore").count("\n") + 1
        raise BadInput(
            f"line {line:,} holds a byte that is not {encoding.upper()}. Correct it or, if the file has "
            "another encoding, set formats.encoding."
        ) from None


def lines_of(data: bytes, encoding: str) -> io.TextIOWrapper:
    """The lines, each with its own ending."""
    return io.TextIOWrapper(io.BytesIO(data), encoding, newline="")
