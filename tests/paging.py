"""Opening pages without a browser."""

from streamlit.testing.v1 import AppTest

from dpfair import paths

VIEWS = [
    ("app.py", {}),
    ("pages/Groups.py", {"metric": "flip_rate", "sort": "value"}),
    ("pages/Groups.py", {"metric": "brier", "change": "1", "sort": "n"}),
    *(("pages/Trade-offs.py", {"tradeoff": tab}) for tab in ("Against ε", "Noise × clip", "Best choices", "Remedies")),
    ("pages/Trade-offs.py", {"tradeoff": "Threshold and curves", "curve": "calibration"}),
    ("pages/Privacy.py", {}),
    *(("pages/Study.py", {"study": tab}) for tab in ("Three arms", "Search", "Two notions of fairness")),
    ("pages/Data.py", {}),
]


def opened(page="app.py", **choices):
    app = AppTest.from_file(paths.DASHBOARD / "app.py", default_timeout=120)
    app.session_state["choices"] = choices
    app.switch_page(page).run()
    assert not app.exception
    assert [error.value for error in app.error] == []
    return app


def every_view(**choices):
    for page, more in VIEWS:
        opened(page, **{**choices, **more})


def labels(app):
    return [button.label for button in app.button]
