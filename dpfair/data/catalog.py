"""The built-in datasets: how each file is downloaded and verified, and the recipe that makes a dataset of it."""

import hashlib
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from dpfair.data import splits
from dpfair.data.dataset import About, Dataset, Origin
from dpfair.errors import DataError, Front

TIMEOUT_SECONDS = 30
_SCRATCH = ".download-"


@dataclass(frozen=True)
class Download:
    """A file checked by its ``sha256``, or a zip whose CSV is checked by its ``rows`` and ``columns``."""

    url: str
    path: Path
    megabytes: int
    sha256: str | None = None
    rows: int | None = None
    columns: tuple[str, ...] = ()

    def address(self, mirror: str | None) -> str:
        """Return the URL or, given a mirror, the same file name under it."""
        return f"{mirror.rstrip('/')}/{self.url.rsplit('/', 1)[1]}" if mirror else self.url


def fetch(
    download: Download, data_dir: Path, mirror: str | None, on_progress: Callable[[float], None] = lambda share: None
) -> Path:
    """Download a file into the data folder and return its path, or raise ``DataError`` and leave nothing."""
    address = download.address(mirror)
    target = data_dir / download.path
    try:
        data_dir.mkdir(parents=True, exist_ok=True)
        discard_partial(data_dir)
        with tempfile.TemporaryDirectory(dir=data_dir, prefix=_SCRATCH) as scratch:
            received = Path(scratch, "received")
            _receive(download, address, received, on_progress)
            verified = _check_hash(download, received) if download.sha256 else _unpack(download, received)
            target.parent.mkdir(parents=True, exist_ok=True)
            verified.replace(target)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        unzip = "" if download.sha256 else ", unzip it"
        raise DataError(
            f"Could not get {address}: {error}. Try again, or download it yourself{unzip} and put the file at {target}."
        ) from error
    return target


def discard_partial(data_dir: Path) -> None:
    """Remove what a download that was killed left behind."""
    for scratch in data_dir.glob(f"{_SCRATCH}*"):
        shutil.rmtree(scratch, ignore_errors=True)


def _receive(download: Download, address: str, file: Path, on_progress: Callable[[float], None]) -> None:
    import requests  # kept out of the dashboard's start-up

    try:
        with requests.get(address, stream=True, timeout=TIMEOUT_SECONDS) as reply:
            if not reply.ok:
                raise ValueError(f"the server answered {reply.status_code}")
            expected = int(reply.headers.get("Content-Length") or 0) or download.megabytes * 10**6
            with file.open("wb") as output:
                for chunk in reply.iter_content(2**18):
                    if not output.tell() and chunk.lstrip().startswith(b"<"):
                        raise ValueError("the server sent a web page instead of the file")
                    if output.tell() > 4 * download.megabytes * 10**6:
                        raise ValueError("the reply is far larger than the file")
                    output.write(chunk)
                    on_progress(min(1.0, output.tell() / expected))
    except requests.exceptions.ChunkedEncodingError as error:
        raise ValueError("the reply was cut off") from error
    except requests.exceptions.SSLError as error:  # which is a ConnectionError too
        raise ValueError(
            "the secure connection failed, most likely because the server's certificate is not trusted. Behind a proxy "
            "with its own certificate, point REQUESTS_CA_BUNDLE at that"
        ) from error
    except requests.exceptions.ProxyError as error:
        raise ValueError("the proxy could not be reached, or refused the connection") from error
    except (requests.Timeout, requests.ConnectionError) as error:
        raise ValueError("the server could not be reached or stopped answering") from error


def _check_hash(download: Download, file: Path) -> Path:
    if hashlib.sha256(file.read_bytes()).hexdigest() != download.sha256:
        raise ValueError("its checksum is not the expected one")
    return file


def _unpack(download: Download, archive: Path) -> Path:
    with zipfile.ZipFile(archive) as zipped:
        if download.path.name not in zipped.namelist():
            raise ValueError(f"the zip holds no {download.path.name}")
        table = Path(zipped.extract(download.path.name, archive.parent))
    rows = len(pd.read_csv(table, usecols=list(download.columns)))
    if rows != download.rows:
        raise ValueError(f"it has {rows:,} rows instead of {download.rows:,}")
    return table


_BUNDLED = Path(__file__).parent / "bundled"


def _dataset(
    about: About,
    frame: pd.DataFrame,
    labels: pd.Series,
    numbers: Collection[str],
    names: dict[str, dict],
    sensitive: tuple[str, ...] = ("sex", "race"),
) -> Dataset:
    """Make a dataset in which all columns but ``numbers`` are categories. ``names`` turns codes into words."""
    frame = frame.assign(**{column: frame[column].map(words) for column, words in names.items()})
    if frame.isna().any(axis=None):
        raise ValueError(f"missing or unknown values in {', '.join(frame.columns[frame.isna().any()])}")
    features = pd.DataFrame(
        {
            name: frame[name].astype(float) if name in numbers else frame[name].astype(str).astype("category")
            for name in frame.columns
        }
    ).reset_index(drop=True)
    codes = {column: {str(code): name for code, name in words.items()} for column, words in names.items()}
    grouped = features[list(sensitive)]
    return Dataset(about, features, labels.to_numpy(np.uint8), grouped, origin=Origin(), labels_of_codes=codes)


def _adult(about: About, path: Path) -> Dataset:
    numbers = ["age", "education-num", "capital-gain", "capital-loss", "hours-per-week"]
    columns = ["age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation"]
    columns += ["relationship", "race", "sex", *numbers[2:], "native-country", "income"]
    files = path, path.with_name("adult.test.gz")
    frame = pd.concat(pd.read_csv(file, names=columns, skipinitialspace=True, comment="|") for file in files)
    races = {race: race for race in ("White", "Black", "Other")} | {
        "Amer-Indian-Eskimo": "American Indian or Alaska Native",
        "Asian-Pac-Islander": "Asian or Pacific Islander",
    }
    labels = frame["income"].str.startswith(">50K")
    return _dataset(about, frame.drop(columns=["fnlwgt", "income"]), labels, numbers, {"race": races})


def _lsac(about: About, path: Path) -> Dataset:
    numbers = ["zfygpa", "zgpa", "DOB_yr", "lsat", "ugpa", "index6040"]
    columns = [*numbers, "parttime", "gender", "race", "tier", "fam_inc", "pass_bar"]
    frame = pd.read_csv(path, usecols=columns)[columns]
    frame = frame.fillna(dict.fromkeys(["pass_bar", "zfygpa", "zgpa", "DOB_yr"], 0)).dropna()
    frame = frame.astype(dict.fromkeys(["parttime", "race", "tier", "fam_inc"], int))
    races = ["American Indian", "Asian", "Black", "Mexican American", "Puerto Rican", "Other Hispanic"]
    names: dict[str, dict] = {
        "sex": {"female": "Female", "male": "Male"},
        "race": dict(enumerate([*races, "White", "Other"], start=1)),
    }
    features = frame.drop(columns="pass_bar").rename(columns={"gender": "sex"})
    return _dataset(about, features, frame["pass_bar"] == 1, numbers, names)


_ACS_RACES = ["White", "Black", "American Indian", "Alaska Native", "American Indian or Alaska Native tribes"]
_ACS_RACES += ["Asian", "Native Hawaiian or Pacific Islander", "Some other race", "Two or more races"]


def _acs(about: About, frame: pd.DataFrame, labels: pd.Series, size: int) -> Dataset:
    rows = splits.sample(len(frame), size)
    frame = frame.iloc[rows].astype(int).rename(columns={"SEX": "sex", "RAC1P": "race"})
    names = {"sex": {1: "Male", 2: "Female"}, "race": dict(enumerate(_ACS_RACES, start=1))}
    return _dataset(about, frame, labels.iloc[rows], ("AGEP", "WKHP"), names)


def _census(task_name: str, about: About, path: Path) -> Dataset:
    import folktables  # slow to import, and only this recipe needs it

    task = getattr(folktables, task_name)
    people = pd.read_csv(path, usecols=list({*task.features, task.target, "PINCP", "WKHP", "PWGTP"}))
    features, labels, _ = task.df_to_pandas(people)
    return _acs(about, features, labels.iloc[:, 0], len(features) // 10)


def _income_extract(about: About, path: Path) -> Dataset:
    frame = pd.read_csv(path)
    about = replace(about, source="Californians sampled from an extract of the 2018 American Community Survey")
    return _acs(about, frame.drop(columns=["ca_row", "PINCP_gt_50k"]), frame["PINCP_gt_50k"], 19_566)


def _employment_extract(about: About, path: Path) -> Dataset:
    frame = pd.read_csv(path)
    about = replace(
        about,
        source="New Yorkers from the 2018 American Community Survey, where the study used Californians",
        caveats=("These people are aged 17 to 89. The study's rows have another state and age range.", _TINY_GROUPS),
        stand_in=True,
    )
    return _acs(about, frame.drop(columns="ESR"), frame["ESR"], len(frame))


@dataclass(frozen=True)
class CatalogEntry:
    """A built-in dataset: its description, the files that it can be made from, and where to download one."""

    about: About
    recipes: dict[Path, Callable[[About, Path], Dataset]]
    """Files in order of preference, each with its reader. Relative paths start at the data folder."""
    download: Download | None = None
    rows: int | None = None
    """How many rows the recipe makes of the whole download."""


_LSAC = Download(
    url="https://raw.githubusercontent.com/iriyagupta/FAIR_ML/"
    "99fa7995fe0201fbab1b33e473b6835183a341e2/data/law_school/lsac.csv",
    path=Path("lsac/lsac.csv"),
    megabytes=4,
    sha256="14461269477cc8b0572253187cc8e10e9a726fa496153dd160f180e4963bc12e",
)
_CENSUS = Download(
    url="https://www2.census.gov/programs-surveys/acs/data/pums/2018/1-Year/csv_pca.zip",
    path=Path("2018/1-Year/psam_p06.csv"),  # where folktables keeps it, so that one copy can serve both
    megabytes=67,
    rows=378_817,
    columns=("AGEP", "SEX", "RAC1P", "RELP", "OCCP", "WKHP", "PINCP", "ESR", "PWGTP"),
)
_ACS_SOURCE = "Californians sampled from the 2018 American Community Survey"
_ACS_LICENCE = "US Census Bureau public use microdata; task by Ding, Hardt, Miller and Schmidt (2021)"
_TINY_GROUPS = "Several groups have only a handful of test rows."

_ENTRIES = (
    CatalogEntry(
        About(
            "adult",
            "Adult",
            "People from the 1994 US census (UCI Adult)",
            "earns over $50,000 a year",
            "CC BY 4.0; Becker and Kohavi (1996)",
            ("The $50,000 cut-off is much criticised; the ACS tasks were made to replace this dataset.",),
            excluded=("fnlwgt",),
        ),
        {_BUNDLED / "adult.data.gz": _adult},
    ),
    CatalogEntry(
        About(
            "lsac",
            "LSAC",
            "US law students (LSAC national bar passage study)",
            "passes the bar exam",
            "No licence statement is known; Wightman (1998), prepared as by Lahoti et al. (2020)",
            (
                "Students who never sat the exam count as not passed.",
                "A missing law school grade (zgpa) is a strong proxy for the label: 30% of those students "
                "pass, against 88% of the others.",
            ),
        ),
        {_LSAC.path: _lsac},
        _LSAC,
        26_551,
    ),
    CatalogEntry(
        About("acs-income", "ACS Income", _ACS_SOURCE, "earns over $50,000 a year", _ACS_LICENCE, (_TINY_GROUPS,)),
        {_CENSUS.path: partial(_census, "ACSIncome"), Path("acs/acsincome_ca_2018_40pct.csv"): _income_extract},
        _CENSUS,
        19_566,
    ),
    CatalogEntry(
        About(
            "acs-employment",
            "ACS Employment",
            _ACS_SOURCE,
            "is employed",
            _ACS_LICENCE,
            ("The task has no age filter, so children count as not employed.", _TINY_GROUPS),
        ),
        {
            _CENSUS.path: partial(_census, "ACSEmployment"),
            Path("acs/acsemployment_ny_2018_20k.csv"): _employment_extract,
        },
        _CENSUS,
        37_881,
    ),
)
CATALOG = {entry.about.name: entry for entry in _ENTRIES}
DEFAULT = _ENTRIES[0].about.name


def _find(name: str, data_dir: Path) -> Path | None:
    return next((file for file in CATALOG[name].recipes if (data_dir / file).is_file()), None)


def is_available(name: str, data_dir: Path) -> bool:
    return _find(name, data_dir) is not None


def load(name: str, data_dir: Path) -> Dataset:
    """Read a built-in dataset from disk. Never downloads."""
    entry, file = CATALOG[name], _find(name, data_dir)
    if file is None:
        by_hand = f"or put the file at {data_dir / next(iter(entry.recipes))}."
        raise DataError(
            f"The {entry.about.title} data is not on this computer.",
            {
                Front.COMMAND: f"Run `dpfair data fetch {name}`, {by_hand}",
                Front.PAGE: f"Download it on the Data page, {by_hand}",
            },
        )
    path = data_dir / file
    return _read(name, file, path, path.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _read(name: str, file: Path, path: Path, _modified: int) -> Dataset:
    entry = CATALOG[name]
    try:
        dataset = entry.recipes[file](entry.about, path)
        if np.bincount(dataset.labels, minlength=2).min() < 2 * splits.FOLDS:
            raise ValueError("too few rows of each label")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DataError(
            f"{path} is not the {entry.about.title} file ({error}).",
            {
                Front.COMMAND: f"Remove it and run `dpfair data fetch {name}`.",
                Front.PAGE: "Remove it, and download it again on the Data page.",
            },
        ) from error
    if entry.download and file == entry.download.path and entry.rows not in (None, rows := len(dataset.labels)):
        warning = (
            f"This {entry.about.title} file gives {rows:,} rows, and the whole one {entry.rows:,}. If it was cut "
            f"short, remove {file.as_posix()} from the data folder and download it again."
        )
        about = replace(
            entry.about, source=f"Not the usual {entry.about.title} file", stand_in=True, warnings=(warning,)
        )
        return replace(dataset, about=about)
    return dataset
