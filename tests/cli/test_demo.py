import pytest
import soundfile
from pystoi import stoi

from earmask.cli.main import main
from earmask.metrics import si_sdr


def test_demo_helps_and_can_be_run_twice(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "--model", "live"]) == 0
    capsys.readouterr()
    assert main(["demo"]) == 0
    rows = {row[0]: row[1:] for row in map(str.split, capsys.readouterr().out.splitlines()) if row}
    clean, _ = soundfile.read("earmask-demo/clean.wav")
    for name in ("noisy", "enhanced"):
        audio, rate = soundfile.read(f"earmask-demo/{name}.wav")
        assert float(rows[name][0]) == pytest.approx(stoi(clean, audio, rate), abs=0.003)
        assert float(rows[name][2]) == pytest.approx(float(si_sdr(audio, clean)), abs=0.06)
    assert float(rows["enhanced"][0]) > float(rows["noisy"][0])
    assert (tmp_path / "earmask-demo/picture.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["noisy.wav", "clean.wav"])
def test_demo_keeps_files_that_are_not_its_own(tmp_path, speech, capsys, name):
    soundfile.write(tmp_path / name, speech, 16_000)
    content = (tmp_path / name).read_bytes()
    assert main(["demo", "-o", str(tmp_path)]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]
