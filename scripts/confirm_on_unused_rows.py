"""Measure ACS Income's models on the rows of its extract that no shipped result has used."""

from itertools import product

import numpy as np
import pandas as pd

import dpfair
from dpfair.analysis.request import Request
from dpfair.data import splits
from dpfair.training.options import SETTING_OPTIONS, option_values
from dpfair.workspace import Workspace

if __name__ == "__main__":
    workspace = Workspace.from_environment()
    shipped = workspace.open("acs-income")
    rows = pd.read_csv(workspace.data_dir / "acs/acsincome_ca_2018_40pct.csv").drop(columns="ca_row")
    is_used = np.isin(np.arange(len(rows)), splits.sample(len(rows), shipped.info.rows))
    types = dict.fromkeys(rows.columns.drop(["AGEP", "WKHP", "PINCP_gt_50k"]), "category")
    reading = {"target": "PINCP_gt_50k", "sensitive": ["SEX", "RAC1P"], "types": types}
    dataset = dpfair.load(rows[is_used], test=rows[~is_used], **reading)  # type: ignore[arg-type]
    print(f"{dataset.info.train_rows:,} training rows, {dataset.info.test_rows:,} test rows")
    for preset in ("improved", "study"):
        results = []
        for private in (False, True):
            request = Request(shipped.name, {"preset": preset, "private": private}, keeps_private_network=False)
            values = option_values(shipped.setting(request))
            results.append(
                dpfair.train(dataset, **{SETTING_OPTIONS[name].keyword: each for name, each in values.items()})
            )
        print(f"\n{preset}", *dpfair.compare(results).sentences(), sep="\n")
        for group_by, match in product((None, "SEX", "RAC1P"), (False, True)):
            verdicts = dpfair.compare(results, group_by=group_by, match_selection_rate=match).verdicts()
            for gap, row in verdicts.query("verdict != 'unclear'").iterrows():
                print(f"{group_by=}, {match=}: {gap} {row['verdict']}, {row['before']:.3f} to {row['after']:.3f}")
