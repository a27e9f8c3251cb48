import pytest

from rimjax.data import Rankings


@pytest.fixture
def write_config(tmp_path, rng):
    """Writes a config beside `votes.csv`, which holds 40 rankings of 5 items."""
    scores = rng.normal([0, 2, 1, 3, 0.5], size=(40, 5))
    items = ["fig", "apple", "pear", "date", "lime"]
    Rankings.from_ranks(scores.argsort().argsort(), items).write(tmp_path / "votes.csv")

    def write(text, name="config.toml"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write
