import math
import subprocess
import sys

import openpyxl
import pytest

from earmask import EarmaskError, tables
from earmask.tables import read_table, write_table


@pytest.fixture
def save(tmp_path):
    def write(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.mark.parametrize("required", [(), ("path", "snr_db")])
@pytest.mark.parametrize(
    "text",
    [
        "path,snr_db\na b.wav,-2.5\nθ.wav,10\n",
        "\ufeffpath,snr_db\r\na b.wav,-2.5\r\nθ.wav,10",
        "path,snr_db\ra b.wav,-2.5\rθ.wav,10\r",
        "sep=;\nPath;SNR (dB)\na b.wav;-2,5\nθ.wav;10,0\n",
        " PATH \t snr db \na b.wav\t−2,5\nθ.wav\t1e1\n",
        'path, snr_db\n"a b.wav", "-2,5"\nθ.wav, +10 dB\n',
        "My corpus,,\n,,\npath,snr_db,\na b.wav,-2.5,\n\n,,\nθ.wav,10,\n,,\n",
        ",path,snr_db\n,a b.wav,-2.5\n,θ.wav,10\n",
        "snr_db,path\n-2.5,a b.wav\nsnr_db,path\n10,θ.wav\n",
    ],
)
def test_every_way_of_saving_reads_alike(save, text, required):
    rows = [(row["path"], row.number("snr_db", "dB")) for row in read_table(save(text), required)]
    assert rows == [("a b.wav", -2.5), ("θ.wav", 10)]


@pytest.mark.parametrize("name", ["Zoë", "Müller", "José Muñoz", "O’Neil – 2", "Åsa Sjöström"])
@pytest.mark.parametrize(("encoding", "mark"), [("cp1252", ";"), ("utf-16", "\t"), ("utf-8", ",")])
def test_excels_text_formats_keep_their_letters(save, name, encoding, mark):
    (row,) = read_table(save(f"listener{mark}250\r\n{name}{mark}20\r\n".encode(encoding)))
    assert (row["listener"], row.number("250")) == (name, 20)


def test_a_workbook_reads_like_text_and_names_its_other_sheets(tmp_path, caplog):
    book = openpyxl.Workbook()
    for cells in [], [None, "Clinic"], [None, "listener", 250], [None, 7, 22.5], [None, "θ", "x"]:
        book.active.append(cells)
    book.active.append([None, None, 30])
    book.active.merge_cells("B5:B6")
    book.create_sheet("Retest").append(["listener"])
    book.save(tmp_path / "a.xlsx")
    first, second, third = read_table(tmp_path / "a.xlsx")
    assert (first["listener"], first.number("250"), second["listener"]) == ("7", 22.5, "θ")
    assert third.cells == ["θ", "30"]
    assert "not Retest" in caplog.text
    with pytest.raises(EarmaskError, match="row 5, column '250'"):
        second.number("250")


def test_a_broken_workbook_is_named(tmp_path):
    (tmp_path / "a.xlsx").write_text("a,b")
    with pytest.raises(EarmaskError, match=r"a\.xlsx: cannot be read as a workbook"):
        read_table(tmp_path / "a.xlsx")


@pytest.mark.parametrize("head", ["", "Path\n", "file\n"])
def test_a_list_of_paths_keeps_its_commas(save, head):
    path = save(head + 'a, b.wav\n\n"c;d.wav"\n')
    table = read_table(path, ["path"], aliases={"file": "path"}, bare_list=True)
    assert [(row["path"], row.get("talker")) for row in table] == [
        ("a, b.wav", ""),
        ("c;d.wav", ""),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title\n\na,b\n1,x\n", "row 4, column 'b': 'x' is not a number"),
        ("a,b\n1,nan\n", "not a number"),
        ("a,b\n1,1e999\n", "not a number"),
        ("a,b\n1,\n", "row 2, column 'b': the cell is empty"),
        ("a;b\n1;1,234\n", "thousands or decimals"),
        ("a,b\n1,2,5\n", "row 2, column 3: '5' has no heading"),
        ("a,b,B\n1,2,3\n", "more than one column"),
        ("a,c\n1,2\n", "no header row with the columns a, b"),
        ("", "no header row"),
        ("a,b\n", "no rows"),
        (b"a,b\n\x81\x8d,1", "is not text"),
    ],
)
def test_what_cannot_be_read_is_named(save, content, message):
    with pytest.raises(EarmaskError, match=rf"table\.csv.*{message}"):
        [row.number("b") for row in read_table(save(content), ["a", "b"])]


@pytest.mark.parametrize("text", ["1.000", "1,000", "2.5", "-1", "5%"])
def test_a_count_is_never_guessed(save, text):
    (row,) = read_table(save(f"a;b\n12,0;{text}\n"))
    assert row.count("a") == 12
    with pytest.raises(EarmaskError, match=r"not a count|thousands"):
        row.count("b")


def test_a_label_is_spelled_one_way(save):
    table = read_table(save("a\nCafé 1\nCAFE\u0301  1.\nｃafé 1.0\n"))
    assert [row.label("a") for row in table] == ["café 1"] * 3


def test_an_alias_yields_to_the_column_itself(save):
    (row,) = read_table(save("file,path\na,b\n"), ["path"], aliases={"file": "path"})
    assert row["path"] == "b"


def test_a_file_past_the_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 4)
    with pytest.raises(EarmaskError, match="at most"):
        read_table(save("a,b\n1,2\n"))


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_written_text_is_no_formula_and_reads_back(tmp_path, name):
    names = ["=1+1", "-5dB.wav", "@x", '+"a",b']
    write_table(tmp_path / name, [{"name": n, "snr": -5.0, "stoi": math.nan} for n in names])
    assert (tmp_path / name).read_text().splitlines()[1].replace("\t", ",") == "'=1+1,-5.0,"
    assert [row["name"] for row in read_table(tmp_path / name)] == names


def test_a_file_name_that_is_not_unicode_is_written(tmp_path):
    write_table(tmp_path / "out.csv", [{"name": "caf\udce9.wav"}])
    assert read_table(tmp_path / "out.csv").rows[0]["name"] == r"caf\udce9.wav"


def test_tables_need_no_torch():
    code = "import sys, earmask.tables; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
