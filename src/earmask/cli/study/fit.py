"""Fit LWHF's seven parameters to listeners' scores in the mask-error conditions.

The table has the columns condition, snr_db and score. Give the --speech, --noise and --seed that
made the stimuli.

example:
  earmask study fit scores.csv --speech sentences/ -o fit
"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from earmask.cli import outputs
from earmask.cli.study import design
from earmask.tables import write_table

_FILES = ("parameters.csv", "fit.csv", "conditions.csv")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "scores", nargs="?", type=Path, metavar="TABLE", help="default: nine scores from Yu et al."
    )
    outputs.add_folder(parser, "fit")
    design.add_speech(parser)
    design.add_one_noise(parser)


def run(args: Namespace) -> int:
    outputs.claim(args.out, _FILES, args.overwrite, [args.scores])

    from earmask.study.fitting import fit_lwhf, read_scores
    from earmask.study.mask_errors import PAPER_SCORES, make_trials
    from earmask.study.material import make_masker, read_material

    scores = read_scores(args.scores) if args.scores else PAPER_SCORES
    material = read_material(args.speech)
    masker = make_masker(args.noise, material, args.seed)
    fits = fit_lwhf(scores, make_trials(material, masker, scores, args.seed), args.seed)
    tables: dict[str, list[dict[str, Any]]] = {
        "conditions": [
            {"condition": mask, "snr_db": float(snr_db), "score": score}
            | {f"lwhf_{name}": float(result.lwhf[index]) for name, result in fits.items()}
            for index, ((mask, snr_db), score) in enumerate(scores.items())
        ],
        "parameters": [
            {"set": name, "parameter": key, "value": value}
            | dict(zip(("r_change_at_90", "r_change_at_110"), result.sensitivity[key], strict=True))
            for name, result in fits.items()
            for key, value in asdict(result.parameters).items()
        ],
        "fit": [
            {"set": name, "r": result.r, "cross_validated_r": result.cross_validated_r}
            for name, result in fits.items()
        ],
    }
    print(f"LWHF is of the {len(material)} items in {args.speech}, in {masker.name}.\n")
    for name, rows in tables.items():
        outputs.show(rows)
        print()
        write_table(args.out / f"{name}.csv", rows)
    if not fits["fitted"].cross_validated_r > fits["paper"].cross_validated_r + 0.01:
        print("Fitting adds under 0.01 to the cross-validated r: keep the paper's parameters.")
    print(f"wrote {args.out}")
    return 0
