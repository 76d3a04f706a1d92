"""Opening pages without a browser, and reading what they show."""

import html
import re
from collections import defaultdict

import pyarrow as pa
from streamlit.testing.v1 import AppTest

from dpfair import paths

VIEWS = {
    "overview": ("app.py", {}),
    "groups": ("pages/Groups.py", {"metric": "flip_rate", "sort": "value"}),
    "group changes": ("pages/Groups.py", {"metric": "brier", "change": "1", "sort": "n"}),
    "against epsilon": ("pages/Trade-offs.py", {"tradeoff": "Against ε"}),
    "noise by clip": ("pages/Trade-offs.py", {"tradeoff": "Noise × clip"}),
    "best choices": ("pages/Trade-offs.py", {"tradeoff": "Best choices"}),
    "remedies": ("pages/Trade-offs.py", {"tradeoff": "Remedies"}),
    "threshold": ("pages/Trade-offs.py", {"tradeoff": "Threshold and curves", "curve": "calibration"}),
    "privacy": ("pages/Privacy.py", {}),
    "three arms": ("pages/Study.py", {"study": "Three arms"}),
    "search": ("pages/Study.py", {"study": "Search"}),
    "notions": ("pages/Study.py", {"study": "Two notions of fairness"}),
    "data": ("pages/Data.py", {}),
}


def opened(page="app.py", is_bare=False, **choices):
    app = AppTest.from_file(paths.DASHBOARD / "app.py", default_timeout=120)
    if not is_bare:
        app.session_state["choices"] = choices
    app.session_state["open folds"] = defaultdict(lambda: True)  # or their charts would not be drawn
    app.switch_page(page).run()
    assert not app.exception
    assert [error.value for error in app.error] == []
    return app


def every_view(**choices):
    """Open each of ``VIEWS`` with these choices, and return them by name."""
    return {name: opened(page, **{**choices, **more}) for name, (page, more) in VIEWS.items()}


def labels(app):
    return [button.label for button in app.button]


def offers(app, label):
    """Whether there is a button whose label starts so."""
    return any(each.startswith(label) for each in labels(app))


def _plain(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup.replace("<small>", "; ")))


def _html(app):
    return [
        element.proto.body
        for element in app.main.get("html")
        if not element.proto.body.startswith(("<style", "<script"))
    ]


def text(app):
    """All the words beside the sidebar, without Markdown's escapes."""
    kinds = ("title", "header", "subheader", "markdown", "caption", "info", "warning")
    written = [re.sub(r"\\(.)|\u2060", r"\1", element.value) for kind in kinds for element in app.main.get(kind)]
    return "\n".join([*written, *map(_plain, _html(app))])


def statements(app):
    """Each answer in large type, as its sentences."""
    found = (re.findall("<p>(.*?)</p>", markup) for markup in _html(app) if 'class="answer"' in markup)
    return [list(map(_plain, sentences)) for sentences in found]


def tables(app):
    """Each table as a list of rows, each a dictionary by heading."""
    found = []
    for markup in _html(app):
        header = [_plain(cell) for cell in re.findall("<th>(.*?)</th>", markup)]
        rows = [[_plain(cell) for cell in re.findall("<td.*?>(.*?)</td>", row)] for row in markup.split("<tr>")]
        if header:
            found.append([dict(zip(header, row, strict=True)) for row in rows if row])
    return found


def table_with(app, heading):
    """The first table that has a column with this heading."""
    return next(table for table in tables(app) if table and heading in table[0])


def cards(app):
    return {card.label: card.value for card in app.main.metric}


def plotted(app):
    """The tables behind the page's charts."""
    charts = app.main.get("vega_lite_chart")
    return [pa.ipc.open_stream(dataset.data.data).read_pandas() for chart in charts for dataset in chart.proto.datasets]
