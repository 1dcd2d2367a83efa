"""The work folder's own page: that of the current run, under whatever has happened since."""

import re
from dataclasses import dataclass

from pipeline.monitoring.report import fill

GOOD_VERDICT = re.compile(r'<p class="status">.*?</p>', re.DOTALL)
TITLE = re.compile(r"<title>.*?</title>")


@dataclass(frozen=True)
class Notice:
    heading: str
    text: str
    is_fault: bool = True
    link: str | None = None


def present_page(run_page: str | None, notices: list[Notice]) -> bytes:
    """`run_page` is None if nothing is published, or the run has lost its page."""
    page = run_page if run_page and "<main>" in run_page else fill("bare.html", alerts=[])
    if any(notice.is_fault for notice in notices):
        page = GOOD_VERDICT.sub("", page, count=1)
        page = TITLE.sub("<title>nextterm: needs attention</title>", page, count=1)
    return page.replace("<main>", f"<main>{fill('notices.html', notices=notices)}", 1).encode()
