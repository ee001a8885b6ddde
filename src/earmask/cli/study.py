"""Make the stimuli of Healy et al. (2014) and Yu et al. (2014), and analyse listeners' answers.

examples:
  earmask study stimuli --speech syllables/ --audiograms audiograms.csv -o stimuli
  earmask study confusions trials.csv -o results
  earmask study mask-errors
  earmask study fit scores.csv --speech sentences/ -o fit
"""

import argparse
import inspect
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from earmask.cli import options
from earmask.errors import EarmaskError
from earmask.files import atomic_path
from earmask.resources import SAMPLE_DIR
from earmask.tables import write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from earmask.study.presentation import Audiogram, Stimulus

MAX_LISTENERS = 1000
_STIMULUS_FILES = ("manifest.csv", "calibration.wav", "gains.csv", "orders", "unaided", "nal-r-*")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subparsers = parser.add_subparsers(required=True, metavar="TASK")
    tasks = {}
    for task in (stimuli, confusions, mask_errors, fit):
        name, description = task.__name__.replace("_", "-"), inspect.getdoc(task) or ""
        tasks[task] = sub = subparsers.add_parser(
            name,
            help=description.splitlines()[0],
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        sub.set_defaults(task=task)
        sub.add_argument("-o", "--out", type=Path, default=name, help=f"folder (default: {name})")
        sub.add_argument("--overwrite", action="store_true", help="replace earlier results")
    for task in (stimuli, mask_errors, fit):
        tasks[task].add_argument(
            "--speech",
            type=Path,
            default=SAMPLE_DIR / "speech",
            help="folder with one word or sentence a file (default: the bundled speech)",
        )
        tasks[task].add_argument("--seed", type=int, default=0, help="of all draws (default: 0)")
    for task in (mask_errors, fit):
        tasks[task].add_argument(
            "--noise", default="babble", help="babble (default), speech-shaped or an audio file"
        )

    sub = tasks[stimuli]
    _add_list(sub, "--noise", str, "speech-shaped, babble or audio files (default: the first two)")
    _add_list(sub, "--snr", float, "in dB (default: -5 -8)")
    _add_listeners(sub)
    options.add_model(sub)
    options.add_compute(sub)

    sub = tasks[mask_errors]
    _add_list(sub, "--snr", float, "of the random errors, in dB (default: -15 -10 -7 -5 0 5)")
    _add_list(sub, "--percent", float, "of units flipped at random (default: 25 50)")
    sub.add_argument("--stimuli", action="store_true", help="also write audio and orders")
    _add_listeners(sub)

    sub = tasks[confusions]
    sub.add_argument("tables", nargs="+", type=Path, help="trials or confusion matrices")
    sub.add_argument("--features", type=Path, help="feature table (default: the 16 consonants)")

    tasks[fit].add_argument(
        "scores", nargs="?", type=Path, help="table of scores (default: nine from Yu et al.)"
    )


def run(args: argparse.Namespace) -> int:
    args.task(args)
    print(f"wrote {args.out}")
    return 0


def stimuli(args: argparse.Namespace) -> None:
    """Make Healy et al.'s stimuli: quiet, unprocessed, algorithm and IBM.

    example: earmask study stimuli --speech syllables/ --noise babble --snr -3 -5 --listeners 10
    """
    noises = list(dict.fromkeys(args.noise or ["speech-shaped", "babble"]))
    _claim(args, _STIMULUS_FILES, [args.speech, args.audiograms, *noises])
    listeners = _listeners(args)

    from earmask.study.material import make_masker, read_material
    from earmask.study.stimuli import healy_stimuli

    model, material = options.load_model(args.model, args), read_material(args.speech)
    maskers = [make_masker(noise, material, args.seed) for noise in noises]
    snrs_db = list(dict.fromkeys(args.snr or [-5.0, -8.0]))
    _present(healy_stimuli(material, maskers, snrs_db, model, args.seed), listeners, args)


def confusions(args: argparse.Namespace) -> None:
    """Find per cent correct, proportion benefit, information transfer and SINFA.

    Trials need the columns spoken and heard, and may have listener, group, noise, snr_db,
    condition and count. A matrix has a row for each sound spoken and a column for each heard.

    example: earmask study confusions stimuli/orders/*.csv -o results
    """
    from earmask import study
    from earmask.study import plots

    files = ("summary.csv", "listeners.csv", "sinfa.csv", "confusions.png", "cues.png")
    _claim(args, files, [*args.tables, args.features])
    features = study.read_features(args.features) if args.features else study.CONSONANTS
    analysis = study.analyse_responses(study.read_responses(args.tables, features), features)
    for name in ("summary", "listeners", "sinfa"):
        write_table(args.out / f"{name}.csv", getattr(analysis, name))
    _save(plots.confusion_figure(analysis), args.out / "confusions.png")
    _save(plots.cue_figure(analysis), args.out / "cues.png")
    _show(
        {
            "condition": cell,
            "% correct": f"{row['percent_correct']:.1f}",
            "benefit": row["proportion_benefit"],
            **{name: row[f"{name}_transfer"] for name in features.features},
        }
        for cell, row in zip(analysis.confusions, analysis.summary, strict=True)
    )


def mask_errors(args: argparse.Namespace) -> None:
    """Repeat Yu et al.'s experiments, and compare LWHF with four other measures.

    example: earmask study mask-errors --speech sentences/ -o mask-errors
    """
    present = args.stimuli or args.listeners or args.audiograms or args.each_once
    files = ("measures.csv", "measures.png", *(_STIMULUS_FILES if present else ()))
    _claim(args, files, [args.speech, args.noise, args.audiograms])
    listeners = _listeners(args)

    from earmask.study import mask_errors as yu
    from earmask.study.material import make_masker, read_material
    from earmask.study.plots import MEASURES, mask_error_figure

    conditions = yu.paper_conditions(args.percent or yu.PERCENTAGES, args.snr or yu.SNRS_DB)
    material = read_material(args.speech)
    masker = make_masker(args.noise, material, args.seed)
    design = (material, masker, conditions, args.seed)
    if present:
        _present(yu.yu_stimuli(yu.make_trials(*design), masker.name), listeners, args)
    measures = yu.measure_trials(yu.make_trials(*design))
    rows = [{"condition": c.mask, "snr_db": c.snr_db, **measures[c]} for c in conditions]
    write_table(args.out / "measures.csv", rows)
    _save(mask_error_figure(measures, yu.PAPER_SCORES), args.out / "measures.png")
    _show({**row, "snr_db": f"{row['snr_db']:g}"} for row in rows)
    if yu.PAPER_SCORES.keys() <= measures.keys():
        print("\nPearson's r with the nine listener scores in the text of Yu et al.:")
        for name, r in yu.correlations(measures, yu.PAPER_SCORES).items():
            print(f"  {MEASURES[name]:8}{r:6.3f}")


def fit(args: argparse.Namespace) -> None:
    """Fit LWHF's seven parameters to listeners' scores in the mask-error conditions.

    The table has the columns condition, snr_db and score. Give the --speech, --noise and --seed
    that made the stimuli.

    example: earmask study fit scores.csv --speech sentences/ -o fit
    """
    _claim(args, ("parameters.csv", "fit.csv", "conditions.csv"), [args.scores])

    from earmask.study.fitting import fit_lwhf, read_scores
    from earmask.study.mask_errors import PAPER_SCORES, make_trials
    from earmask.study.material import make_masker, read_material

    scores = read_scores(args.scores) if args.scores else PAPER_SCORES
    material = read_material(args.speech)
    trials = make_trials(material, make_masker(args.noise, material, args.seed), scores, args.seed)
    fits = fit_lwhf(scores, trials, args.seed)
    tables: dict[str, list[dict[str, Any]]] = {
        "conditions": [
            {"condition": mask, "snr_db": f"{snr_db:g}", "score": score}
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
    for name, rows in tables.items():
        _show(rows)
        print()
        write_table(args.out / f"{name}.csv", rows)
    if not fits["fitted"].cross_validated_r > fits["paper"].cross_validated_r + 0.01:
        print("Fitting adds under 0.01 to the cross-validated r: keep the paper's parameters.")


def _add_list(parser: argparse.ArgumentParser, option: str, kind: type, help: str) -> None:
    parser.add_argument(option, type=kind, nargs="+", action="extend", help=help)


def _add_listeners(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--audiograms", type=Path, help="table of listeners to amplify by NAL-R")
    parser.add_argument(
        "--listeners", type=int, metavar="N", help="unaided ones (default: 1; 0 with --audiograms)"
    )
    parser.add_argument(
        "--each-once", action="store_true", help="deal the items out, so that none is heard twice"
    )


def _listeners(args: argparse.Namespace) -> "dict[str, Audiogram | None]":
    from earmask.study import read_audiograms

    aided = read_audiograms(args.audiograms) if args.audiograms else {}
    count = int(not aided) if args.listeners is None else args.listeners
    if count < 0 or not 1 <= count + len(aided) <= MAX_LISTENERS:
        raise EarmaskError(f"--listeners and --audiograms must give 1 to {MAX_LISTENERS} listeners")
    unaided = dict.fromkeys(f"unaided-{number:02}" for number in range(1, count + 1))
    if clashes := aided.keys() & unaided.keys():
        raise EarmaskError(f"{args.audiograms}: {min(clashes)} names an unaided listener")
    return {**aided, **unaided}


def _claim(args: argparse.Namespace, patterns: Sequence[str], inputs: Sequence[Any]) -> None:
    """Refuse, before any work, to write over or among the inputs, or over results unasked."""
    if args.out.exists() and not args.out.is_dir():
        raise EarmaskError(f"{args.out}: is not a folder")
    sources = [Path(source).resolve() for source in inputs if source and Path(source).exists()]
    if "orders" in patterns and args.out.resolve().is_relative_to(args.speech.resolve()):
        raise EarmaskError(f"{args.out}: stimuli inside {args.speech} would later count as speech")
    for path in (path for pattern in patterns for path in args.out.glob(pattern)):
        if any(source.is_relative_to(path.resolve()) for source in sources):
            raise EarmaskError(f"{path}: is, or holds, an input; choose another --out")
        if not args.overwrite:
            raise EarmaskError(f"{path}: exists; choose another --out, or pass --overwrite")


def _present(
    made: "Iterable[Stimulus]",
    listeners: "Mapping[str, Audiogram | None]",
    args: argparse.Namespace,
) -> None:
    from tqdm import tqdm

    from earmask.study.presentation import write_stimuli

    made = tqdm(made, unit=" stimuli", disable=None, leave=False)
    manifest = write_stimuli(made, args.out, listeners, seed=args.seed, each_once=args.each_once)
    print(f"{len(manifest)} stimuli, and an order for each of {len(listeners)} listener(s)")
    if silent := [row["file"] for row in manifest if row["rms_dbfs"] is None]:
        print(f"warning: {len(silent)} masks kept nothing, as in {silent[0]}", file=sys.stderr)


def _save(figure: "Figure", path: Path) -> None:
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=110)


def _show(rows: Iterable[Mapping[str, Any]]) -> None:
    def text(value: object) -> str:
        if isinstance(value, float):
            return "" if math.isnan(value) else f"{value:z.3f}"
        return str(value)

    rows = list(rows)
    lines = [list(rows[0]), *([text(value) for value in row.values()] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for label, *cells in lines:
        print(label.ljust(first), *map(str.rjust, cells, widths), sep="  ")
