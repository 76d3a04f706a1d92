"""Text and tables on a page. Users' text reaches the browser only escaped."""

from collections.abc import Mapping, Sequence
from html import escape

import pandas as pd
import streamlit as st

from dpfair.metrics.definitions import METRICS_AND_GAPS
from dpfair.report.plain_text import for_markdown
from dpfair.study import claims
from dpfair.study.verdicts import VERDICT_WORDS

GLOSSARY = {
    "Budget ε": "The most that one person's row can sway the model. Smaller is more private.",
    "Noise σ": "The noise added at each training step, as a multiple of the clip norm. Larger is more private.",
    "Clip norm": "The most that one row may pull on the model in one step. It changes what is learned, not ε.",
    "δ": "The slack in the guarantee. It should be well below one over the number of rows.",
    "Threshold": "A person is selected when their score is above this.",
    "Run": "One trained network. Runs of an arm differ only in their random seed.",
    **{figure.label: figure.meaning for figure in METRICS_AND_GAPS.values()},
}
_TONES = {
    **dict.fromkeys((VERDICT_WORDS["narrower"], claims.YES), "good"),
    **dict.fromkeys((VERDICT_WORDS["wider"], claims.NO), "bad"),
    **dict.fromkeys((VERDICT_WORDS["unclear"], claims.UNCLEAR, claims.OTHER_ROWS), ""),
}


def note(text: str) -> None:
    st.caption(for_markdown(text))


def warnings(found: Sequence[str | None]) -> None:
    if any(found):
        st.warning("\n\n".join(map(for_markdown, filter(None, found))), icon=":material/warning:")


def statement(sentences: Sequence[str]) -> None:
    st.html(f"<div class='answer'>{''.join(f'<p>{escape(sentence)}</p>' for sentence in sentences)}</div>")


def table(frame: pd.DataFrame) -> None:
    """A static table. Verdicts become badges, terms explain themselves, and a cell's later lines are small."""

    def content(text: str) -> str:
        first, *rest = text.split("\n")
        html = escape(first)
        if first in _TONES:
            html = f"<mark class='{_TONES[first]}'>{html}</mark>"
        elif first in GLOSSARY:
            html = f"<abbr title='{escape(GLOSSARY[first])}'>{html}</abbr>"
        return html + "".join(f"<small>{escape(line)}</small>" for line in rest)

    head = "".join(f"<th>{content(str(name))}</th>" for name in frame.columns)
    body = "".join(
        "<tr>" + "".join(f"<td class='{_width(cell)}'>{content(cell)}</td>" for cell in row) + "</tr>"
        for row in frame.astype(str).itertuples(index=False)
    )
    st.html(f"<div class='scrolls'><table class='figures'><tr>{head}</tr>{body}</table></div>")


def _width(cell: str) -> str:
    return "short" if max(map(len, cell.split("\n"))) < 30 else "long"


def pairs(items: Mapping[str, str]) -> None:
    table(pd.DataFrame(items.items(), columns=["", " "]))
