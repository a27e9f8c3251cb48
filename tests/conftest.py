import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which are not ours to ship."""
    folder = os.environ.get("RIMJAX_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("RIMJAX_DATA does not name a folder of public ranking data")
    return Path(folder)
