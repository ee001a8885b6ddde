from earmask.cli.main import main
from earmask.tables import read_table


def test_the_noise_may_be_one_file(corpus, tmp_path):
    sources = ["--speech", str(corpus / "speech/june"), "--noise", str(corpus / "noise/fan/1.wav")]
    assert main(["evaluate", *sources, "--snr", "0", "-o", str(tmp_path / "out")]) == 0
    assert {row["noise"] for row in read_table(tmp_path / "out/scores.csv")} == {"1"}
