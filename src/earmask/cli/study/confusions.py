"""Find per cent correct, proportion benefit, information transfer and SINFA.

Trials need the columns spoken and heard, and may have listener, group, noise, snr_db, condition
and count. A matrix has a row for each sound spoken and a column for each heard.

example:
  earmask study confusions stimuli/orders/*.csv -o results
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from earmask._core.atomic import write_figure
from earmask.cli import outputs
from earmask.tables import write_table

_FILES = ("summary.csv", "listeners.csv", "sinfa.csv", "confusions.png", "cues.png")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("tables", nargs="+", type=Path, metavar="TABLE", help="trials or a confusion matrix")
    add("--features", type=Path, metavar="TABLE", help="default: the 16 consonants")
    outputs.add_folder(parser, "confusions")


def run(args: Namespace) -> int:
    outputs.claim(args.out, _FILES, args.overwrite, [*args.tables, args.features])

    from earmask import study

    features = study.read_features(args.features) if args.features else study.CONSONANTS
    analysis = study.analyse_responses(study.read_responses(args.tables, features), features)
    for name in ("summary", "listeners", "sinfa"):
        write_table(args.out / f"{name}.csv", getattr(analysis, name))
    outputs.show(
        {
            "condition": cell,
            "% correct": f"{row['percent_correct']:.1f}",
            "benefit": row["proportion_benefit"],
            **{name: row[f"{name}_transfer"] for name in features.features},
        }
        for cell, row in zip(analysis.confusions, analysis.summary, strict=True)
    )

    from earmask.study import plots

    write_figure(args.out / "confusions.png", plots.confusion_figure(analysis))
    write_figure(args.out / "cues.png", plots.cue_figure(analysis))
    print(f"wrote {args.out}")
    return 0
