import pytest

from rimjax.data import read
from rimjax.data.digits import read_digits


@pytest.fixture(autouse=True)
def at_any_size(monkeypatch):
    monkeypatch.setattr("rimjax.data.digits._MIN_CHARACTERS", 0)


@pytest.mark.parametrize("end", ["", "\n"])
def test_cells_keep_their_text(end):
    rows = [["2", "", "9999"], ["0", "10", ""], ["", "", ""], ["2", "3", "1"]]
    assert read_digits("\n".join(map(";".join, rows)) + end, ";", 3).to_numpy().tolist() == rows


@pytest.mark.parametrize("row", ["007,1", "10000,1", "1", "1,2,3", "", "1, 2", "1.5,2", '"1",2'])
def test_any_other_table_is_left_to_pandas(row):
    assert read_digits(f"1,2\n{row}\n2,1\n", ",", 2) is None


def test_a_file_gives_its_rankings(tmp_path):
    (tmp_path / "ranks.csv").write_bytes(b"fig,pear,lime\r\n2,3,1\r\n,1,\r\n")
    assert read(tmp_path / "ranks.csv", unranked="last").ranks.tolist() == [[1, 2, 0], [3, 0, 3]]
