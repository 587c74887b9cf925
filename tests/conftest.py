import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "laso",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate, Phase.shrink],
    report_multiple_bugs=False,
)
settings.load_profile("laso")


@pytest.fixture(scope="session")
def corpora():
    """The folder of public corpora, which the project does not contain."""
    folder = os.environ.get("LASO_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set LASO_DATA to a folder of corpora")
    return Path(folder)


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def ctrl_c():
    """Let SIGINT interrupt, as it does in a terminal. A shell's background job ignores it."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, handler)
