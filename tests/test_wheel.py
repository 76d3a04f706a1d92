"""The built wheel, installed outside the checkout."""

import json
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from browsing import expect_marks, visit
from processes import dashboard


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_the_wheel_opens_full_trains_offline_and_leaves_site_packages_alone(browser, tmp_path, monkeypatch):
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, Path(__file__).parents[1]], check=True
    )
    venv.create(home := tmp_path / "environment", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": home}))
    install = ["--python", home / "bin" / "python", "install", "--no-deps", "--no-index", next(tmp_path.glob("*.whl"))]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    # The dependencies are borrowed, which leaves out the .pth file that points at the checkout.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    installed = set(packages.rglob("*"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DPFAIR_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)

    command = [home / "bin" / "dpfair"]
    trained = subprocess.run(
        [*command, "train", "adult", "--noise", "1.5", "--runs", "1", "--json"], capture_output=True, check=True
    )
    assert json.loads(trained.stdout)["overall"]["auc"] > 0.89
    assert len(list((tmp_path / "home").rglob("runs/*.npz"))) == 1

    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), "text": True}
    with dashboard(command=command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **interruptible) as server:
        page = visit(browser, f"{server.url}/?data=lsac")
        expect_marks(page, 10)
        assert page.locator("h1").evaluate("title => getComputedStyle(title).color") == "rgb(27, 38, 54)"  # the theme's
        page.close()
        server.send_signal(signal.SIGINT)
        printed = server.communicate(timeout=60)[0]
    assert ("Stopping" in printed, "Traceback" in printed) == (True, False)
    assert set(packages.rglob("*")) == installed
