"""The dashboard's entry script, which is the Overview page."""

from dpfair.ui import frame, overview

with frame.page(frame.Page.OVERVIEW) as page:
    overview.draw(page)
