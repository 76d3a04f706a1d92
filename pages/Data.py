"""Each dataset's datasheet, and a way to add your own."""

import streamlit as st

from dpfair import hosting
from dpfair.data import catalog
from dpfair.report import tables
from dpfair.report.plain_text import for_markdown
from dpfair.store import datasets
from dpfair.ui import buttons, choices, drawing, frame, upload, writing

with frame.page("Data") as screen:
    st.title("Data", anchor=False)
    # Both tabs are drawn, so that a look at the list does not discard an upload.
    tabs = ["Datasets", "Add your own"]
    listing, adding = choices.show(st.tabs, "data_tab", choices.option("data_tab", tabs[0], tabs), tabs)
    with listing:
        for name, title in datasets.titles(screen.store).items():
            current = name == screen.info.about.name
            here = "" if datasets.is_available(name) else " (results only; not downloaded)"
            with st.expander(for_markdown(title + here), expanded=current):
                with frame.errors_as_messages():  # one unreadable dataset must not hide the others
                    for info in [screen.info] if current else screen.store.infos(name)[-1:]:
                        about = info.about
                        writing.pairs({"Source": about.source, "Licence": about.licence, "Yes means": about.outcome})
                        writing.warnings(about.caveats)
                        writing.table(table := tables.datasheet_table(info))
                        if current:
                            drawing.downloads(screen, "datasheet", table)
                if name not in catalog.CATALOG:
                    buttons.delete(name)
                elif here:
                    buttons.download(name, "data")
    with adding:
        if hosting.read_only():
            st.info("This dpfair is read-only, so uploads are switched off.")
        else:
            upload.form()
