"""Train one fresh model that may be released, and write it with its encoding, card and loader."""

import io
import json
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader

from dpfair.data import splits
from dpfair.data.dataset import Dataset
from dpfair.data.encoding import encode_split, input_features
from dpfair.data.schema import encoding_from
from dpfair.errors import JobError, SettingError
from dpfair.metrics.scores import Scores
from dpfair.privacy import receipt as receipts
from dpfair.report import TEMPLATES, tables
from dpfair.report.plain_text import for_markdown
from dpfair.specs import Setting, View
from dpfair.store import files
from dpfair.store.budgets import receipt_for
from dpfair.store.results import Store
from dpfair.study.arm_results import Arm
from dpfair.study.comparison import Comparison


def check(setting: Setting, folder: Path) -> None:
    """Refuse what would fail, before any time is spent on training."""
    if setting.engine != "stacked":
        raise SettingError("Only the stacked engine can draw from a cryptographic generator. Leave out --engine.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SettingError(f"{folder} already holds something. Choose a new or empty folder.")
    with files.explain_write_errors(folder, in_cache=False):
        nearest = next(place for place in (folder, *folder.resolve().parents) if place.exists())
        tempfile.TemporaryFile(dir=nearest).close()


def export(
    dataset: Dataset,
    setting: Setting,
    folder: Path,
    schema: dict[str, Any] | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> tuple[np.ndarray, np.ndarray]:
    """No file appears until all are written. Returns the test rows and the model's logits for them."""
    from safetensors.torch import save  # these load torch

    from dpfair.engine.fitting import fit
    from dpfair.engine.network import Layout
    from dpfair.engine.random_streams import SecureRandomStreams
    from dpfair.engine.stacked_engine import Member

    check(setting, folder)
    dataset = replace(dataset, held_out=splits.held_out_in_secret(len(dataset.labels)))
    info, protected = dataset.info, setting.with_protected
    public = None if schema is None else encoding_from(schema, input_features(dataset, protected))
    examples, scored, encoding = encode_split(dataset, protected, encoding=public)
    receipt = receipt_for(Store.default(), setting, info.train_rows)
    member = Member.accounted(setting, 0, receipt)
    (fitted,) = fit(examples, scored, [member], on_progress=on_progress, draws=lambda seed: SecureRandomStreams())
    if fitted.logits is None:
        raise JobError("The model diverged, so nothing was exported. Try a lower learning rate.")

    scores = Scores(fitted.logits[None].astype(np.float32), np.array(info.test_cells), info.test_digest)
    shape = {key: getattr(setting.network, key) for key in ("hidden_blocks", "width", "activation")}
    spec = {**shape, "inputs": scored.size, "columns": [asdict(column) for column in encoding]}
    card = _card(Comparison(info, [Arm("This model", scores, setting, receipt=receipt)], View()), public is not None)
    contents = {
        "model.safetensors": save(Layout(scored.size, setting.network).module(fitted.weights).state_dict()),
        "encoding.json": json.dumps(spec, indent=1).encode(),
        "MODEL_CARD.md": card.encode(),
        "load_model.py": (TEMPLATES / "load_model.py").read_bytes(),
    }
    with files.explain_write_errors(folder, in_cache=False):
        files.make_private_folder(beside := folder if folder.is_dir() else folder.parent)
        with tempfile.TemporaryDirectory(dir=beside, prefix=".export-") as scratch:
            files.make_private_folder(whole := Path(scratch, "model"))
            for name, content in contents.items():
                (whole / name).write_bytes(content)
            if beside == folder:  # it may be a mount, or someone's working folder, so it is not replaced
                for name in contents:
                    (whole / name).replace(folder / name)
            else:
                whole.replace(folder)
    return dataset.split()[1], fitted.logits


def zipped(folder: Path) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.iterdir()):
            archive.write(file, file.name)
    return content.getvalue()


def _card(comparison: Comparison, public_encoding: bool) -> str:
    """The card leaves out the dataset's fingerprint and warnings, which depend on the training rows."""
    (arm,) = comparison.arms
    assert arm.setting
    table = tables.group_table(comparison, arm.name)
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES), finalize=for_markdown, trim_blocks=True, keep_trailing_newline=True
    )
    left_out = [receipts.LEFT_OUT[key] for key in ("search", "runs", "figures", "rows")]
    left_out.append("The columns and their types are treated as public; under per-group clipping, so are the groups.")
    return environment.get_template("model_card.md").render(
        about=comparison.info.about,
        setting=arm.setting.describe(),
        receipt=arm.receipt and receipts.lines(arm.receipt),
        public_encoding=public_encoding,
        left_out=left_out,
        view=comparison.view.describe(),
        table=table[table["Rows"] != "0"],  # a group with no test row would betray a training row
        gaps=tables.gap_table(comparison, arm.name),
        limits=[limit for limit in comparison.warnings() if limit not in comparison.info.about.warnings],
    )
