"""The built wheel, installed outside the checkout."""

import json
import re
import signal
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import pytest
from browsing import expect_marks, visit
from packaging.requirements import Requirement
from processes import dashboard, interruptible

ROOT = Path(__file__).parents[1]


def test_every_import_is_declared_and_pinned():
    """The wheel's test borrows this environment, so it would not miss a dependency."""

    def names(requirements):
        return {re.match(r"[\w.-]+", line)[0].lower().replace("_", "-") for line in requirements if line[0] != "#"}

    sources = [ROOT / "app.py", *ROOT.glob("pages/*.py"), *ROOT.glob("dpfair/**/*.py")]
    text = "\n".join(source.read_text("utf-8") for source in sources)
    imported = set(re.findall(r"^ *(?:import|from(?= \S+ import)) (\w+)", text, re.M)) - sys.stdlib_module_names
    providers = metadata.packages_distributions()
    needed = names(providers[module][0] for module in imported - {"dpfair", "distributed"})  # the latter is an extra
    declared = names(tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"])
    assert needed == declared == names((ROOT / "requirements.txt").read_text("utf-8").splitlines())


def test_streamlit_is_in_the_declared_range_and_has_what_dpfair_patches():
    """In a process of its own, since a patch would supply here what Streamlit no longer has."""
    declared = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"])
    assert metadata.version("streamlit") in next(each.specifier for each in declared if each.name == "streamlit")
    code = """if True:
        from streamlit import net_util
        from streamlit.runtime.media_file_manager import MediaFileManager
        from streamlit.runtime.scriptrunner.script_cache import ScriptCache
        from streamlit.web import bootstrap
        print(*vars(net_util), *vars(MediaFileManager), *vars(ScriptCache), *vars(bootstrap))
    """
    names = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    patched = {"get_external_ip", "get_internal_ip", "remove_orphaned_files", "get_bytecode", "_on_server_start"}
    assert patched <= set(names)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_the_wheel_opens_full_trains_offline_and_leaves_site_packages_alone(browser, tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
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

    captured = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with dashboard(command=command, preexec_fn=interruptible, **captured) as server:
        page = visit(browser, f"{server.url}/?data=lsac")
        expect_marks(page, 6)
        assert page.locator("h1").evaluate("title => getComputedStyle(title).color") == "rgb(27, 38, 54)"  # the theme's
        page.close()
        server.send_signal(signal.SIGINT)
        printed = server.communicate(timeout=60)[0]
    assert "Stopping" in printed
    assert "Traceback" not in printed
    assert server.url in printed
    assert set(packages.rglob("*")) == installed
