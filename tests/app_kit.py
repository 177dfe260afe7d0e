"""Run a page of the dashboard in this process, with no server and no browser."""

from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import parse_qs

from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from benchlens.hosting import Host, set_host
from benchlens.server.app import SHELL
from benchlens.workspace import open_context

_BLOCKS = {"div", "td", "th", "tr", "span"}


class _Html(HTMLParser):
    """Collects the text, links and table rows of the HTML that a page drew."""

    def __init__(self):
        super().__init__()
        self.words, self.links, self.tables, self.banners = [], [], {}, []
        self._rows = None
        self._open = []  # each open element's tag and attributes, and where its text starts in `words`

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.words.append(" " if tag in _BLOCKS else "")
        if tag not in ("img", "br"):
            self._open.append((tag, attributes, len(self.words)))
        if attributes.get("id", "").startswith("listing-"):
            self._rows = self.tables[attributes["id"].removeprefix("listing-")] = []

    def handle_endtag(self, tag):
        _, attributes, start = self._open.pop()
        text = " ".join("".join(self.words[start:]).split())
        if tag == "style":
            del self.words[start:]
        elif tag == "a":
            self.links.append((text, attributes["href"]))
        elif tag == "tr" and self._rows is not None and self._open[-1][0] == "tbody":
            self._rows.append(text)
        elif tag == "table":
            self._rows = None
        elif "bl-banner" in attributes.get("class", ""):
            self.banners.append((attributes["class"].rpartition("tone-")[2], text))

    def handle_data(self, data):
        self.words.append(data)


@dataclass
class Shown:
    app: AppTest

    @property
    def _html(self):
        assert not self.app.exception
        parser = _Html()
        for element in self.app.get("html"):
            parser.feed(element.proto.body)
        return parser

    @property
    def text(self):
        """The headings, then all else in reading order."""
        headings = [heading.value.replace("\\", "") for heading in self.app.subheader]
        return " ".join([*headings, *"".join(self._html.words).split()])

    @property
    def links(self):
        """{text: address}; of two links with one text, the first."""
        return dict(reversed(self._html.links))

    @property
    def tables(self):
        """The text of each row of each listing, by the listing's name."""
        return self._html.tables

    @property
    def banners(self):
        """Each banner's tone and text."""
        return self._html.banners


def show(store, address, config=None):
    """`store` is a folder or a Host. `address` is as in a link, such as "./commits?head=c1"."""
    page, _, query = address.removeprefix("./").partition("?")
    app = AppTest.from_file(str(SHELL), default_timeout=120)
    # Or each AppTest would search every installed package for custom components. The pages use none.
    app._bidi_component_manager = BidiComponentManager()
    app.query_params.update(parse_qs(query))
    # AppTest.switch_page knows only the files of a pages/ folder beside the script.
    app._page_hash = calc_hash(page or "overview")
    set_host(store if isinstance(store, Host) else Host(open_context(store, config)))
    assert not app.run().exception, "The page raised; its traceback is in the captured log."
    return Shown(app)
