import gzip
import subprocess
import sys

import pytest

HEADER = """# NUMBER ALTERNATIVES: 3
# NUMBER VOTERS: 7
# ALTERNATIVE NAME 1: apple: "red", #1
# ALTERNATIVE NAME 2: 007
# ALTERNATIVE NAME 3: pear
"""
CURRENT = HEADER + "4: 2,3,1\n1: 2,{1,3}\n2: 3\n0: 1,2,3\n"
LEGACY = '3\n0,apple: "red", #1 \n1,007\n2,pear\n7,7,4\n4,1,2,0,\n1,{1},{},{0,2}\n2,2,2\n0,0,1,2'


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (CURRENT, "a.toi"),
        (CURRENT, "a.txt"),
        (LEGACY, "a.TOI"),
        ("\ufeff" + CURRENT.replace("\n", " \r\n\r\n"), "a.toi"),
        (CURRENT.replace("\n", "\r").encode("utf-16"), "a.toi"),
        (CURRENT.lower().replace(",3", " , 3") + "# the end", "a.toi"),
        (gzip.compress(CURRENT.encode(), mtime=0), "a.toi.gz"),
    ],
)
def test_forms_of_one_file(read_text, content, name):
    data = read_text(content, name, unranked="last")
    assert data.items == ('apple: "red", #1', "007", "pear")
    assert data.ranks.tolist() == [[2, 0, 1], [1, 0, 1], [3, 3, 0], [0, 1, 2]]
    assert data.counts.tolist() == [4, 1, 2, 0]


def test_a_repeated_item_keeps_its_first_place(read_text):
    data = read_text(HEADER + "7: 2,2,3,2,1", "a.soi")
    assert data.ranks.tolist() == [[2, 0, 1]]
    assert "7 rankings with a repeated item" in str(data)


def test_huge_counts_and_shared_names(read_text):
    data = read_text("2\n5,x\n9,x\n1,1000000001,2\n1000000000,9,5\n1,5,9", "a.soc")
    assert (data.items, len(data), data.sample_size) == (("x (5)", "x (9)"), 2, 10**9 + 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rankings"),
        (HEADER + "6: 1,2,3", "cut off"),
        (HEADER + "6: 1,2,3\n\n1: 1,4,2", "line 8: item 4 is not declared"),
        (HEADER + "7: 0,1,2", "line 6: item 0 is not declared"),
        (HEADER + "7: 1", 'unranked="last"'),
        (HEADER.replace("NAME 3", "NAME 2"), "line 5: item 2 is declared twice"),
        ("# DATA TYPE: wmd\n", "not rankings"),
        ("# NUMBER ALTERNATIVES: 999999999\n", "limit"),
        *[
            (HEADER + line, "line 6: expected")
            for line in ("7: 1 2", "7: {1,2", "7: {1,{2}}", "7,1,2", "-7: 1", "7: 1: 2", "9" * 30)
        ],
    ],
)
def test_damaged_files(read_text, content, message):
    with pytest.raises(ValueError, match=message):
        read_text(content, "a.soi")


@pytest.mark.parametrize("option", [{"layout": "ranks"}, {"sheet": "a"}, {"missing": 0}])
def test_table_options_are_refused(read_text, option):
    with pytest.raises(ValueError, match="does not apply to a PrefLib file"):
        read_text(CURRENT, "a.toi", **option)


def test_reading_needs_no_pandas(tmp_path):
    (tmp_path / "a.soc").write_text(HEADER + "7: 1,2,3")
    code = "import sys, rimjax.data as d; d.read(sys.argv[1]); sys.exit('pandas' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, tmp_path / "a.soc"], capture_output=True)
    assert done.returncode == 0, done.stderr
