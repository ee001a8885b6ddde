"""Score models, and folders that other tools enhanced, beside the noisy speech and the ideal masks.

Prints a table, and writes scores.csv, summary.json, report.html, tables.md and tables.tex.

examples:
  earmask evaluate --speech speech --noise noise --snr -5 0 5 --model default live
  earmask evaluate --clean clean --noisy noisy --model default --enhanced other_tool -o results
  earmask evaluate --speech speech --noise noise --model runs/a runs/b --baseline runs/a --words
  earmask evaluate --noisy interviews --model default live
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from earmask._core.errors import EarmaskError, require
from earmask.cli import options, outputs

if TYPE_CHECKING:
    from earmask.evaluation.mixtures import MixtureSet
    from earmask.evaluation.scoring import Scorer
    from earmask.evaluation.systems import System
    from earmask.inference import Enhancer

DEFAULT_SNRS_DB = (-5.0, 0.0, 5.0)
DEFAULT_LC_DB = -10.0
OUTPUTS = ("scores.csv", "summary.json", "report.html", "tables.md", "tables.tex")
DEFAULT_RECOGNISER = "openai/whisper-base"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    mixed = parser.add_argument_group("mix speech with noise")
    mixed.add_argument("--speech", type=Path, metavar="DIR", help="clean utterances")
    mixed.add_argument(
        "--noise",
        type=Path,
        help="speech-shaped, babble, an audio file, or a folder whose subfolders are classes",
    )
    options.add_snrs(mixed, "default: -5 0 5")
    options.add_seed(mixed)
    mixed.add_argument(
        "--save-mixtures",
        type=Path,
        metavar="DIR",
        help="write DIR/noisy and DIR/clean for another tool to enhance, and score nothing",
    )
    paired = parser.add_argument_group("or use pairs of files with the same names")
    paired.add_argument("--clean", type=Path, metavar="DIR", help="the clean speech")
    paired.add_argument(
        "--noisy",
        type=Path,
        metavar="DIR",
        help="the same speech in noise; alone, DNSMOS scores it",
    )
    options.add_model(parser, several=True)
    options.add_enhanced(
        parser, "other tools' outputs, named as the noisy files are, perhaps with masks"
    )
    options.add_mask(parser)
    parser.add_argument(
        "--lc",
        type=float,
        metavar="DB",
        help="the ideal binary mask's criterion (default: the models' if they agree, else -10)",
    )
    add = parser.add_argument_group("comparisons").add_argument
    add("--baseline", metavar="NAME", help="test every system against this one, or unprocessed")
    add("--pool-seeds", action="store_true", help="runs that differ only in seed count as one")
    add = parser.add_argument_group("slower measures, each an optional extra").add_argument
    add("--pesq", action="store_true", help="wide-band PESQ")
    add("--dnsmos", action="store_true", help="DNSMOS, which needs no clean speech")
    add("--audiograms", type=Path, metavar="TABLE", help="HASPI and HASQI for these listeners")
    add(
        "--words",
        nargs="?",
        const=DEFAULT_RECOGNISER,
        metavar="MODEL",
        help=f"words right by a Whisper or wav2vec2 model (default: {DEFAULT_RECOGNISER})",
    )
    add("--language", default="en", help="of the speech, for Whisper (default: en)")
    outputs.add_folder(parser, "evaluation")
    options.add_compute(parser)


def run(args: argparse.Namespace) -> int:
    _check(args)
    from earmask.evaluation.mixtures import mixed_set, noisy_set, paired_set

    problems: list[str] = []
    if args.speech:
        # Adding zero turns −0 into 0.
        snrs_db = sorted({snr_db + 0 for snr_db in args.snr or DEFAULT_SNRS_DB})
        mixtures = mixed_set(args.speech, args.noise, snrs_db, args.seed, problems)
        source = {"speech": str(args.speech), "noise": str(args.noise)}
        settings = {**source, "snr_db": snrs_db, "seed": args.seed}
    elif not args.clean:
        mixtures, settings = noisy_set(args.noisy, problems), {"noisy": str(args.noisy)}
    else:
        mixtures = paired_set(args.clean, args.noisy, problems)
        settings = {"clean": str(args.clean), "noisy": str(args.noisy)}

    if args.save_mixtures:
        from earmask.evaluation.evaluate import save_mixtures

        count = save_mixtures(mixtures, args.save_mixtures, problems)
        print(f"wrote {count} mixtures to {args.save_mixtures / 'noisy'}")
    else:
        _score(args, mixtures, settings, problems)
    for problem in dict.fromkeys(problems):
        outputs.say(f"left out: {problem}")
    return 1 if problems else 0


def _check(args: argparse.Namespace) -> None:
    given = {name for name in ("speech", "noise", "clean", "noisy") if getattr(args, name)}
    if given not in ({"speech", "noise"}, {"clean", "noisy"}, {"noisy"}):
        raise EarmaskError("give either --speech and --noise, or --clean and --noisy, or --noisy")
    if given == {"noisy"} and (args.pesq or args.audiograms):
        raise EarmaskError("--pesq and --audiograms need the clean speech")
    if args.pool_seeds and not args.baseline:
        raise EarmaskError("--pool-seeds is for comparisons, so it needs --baseline")
    if args.noisy and (args.snr or args.save_mixtures):
        raise EarmaskError("--snr and --save-mixtures need --speech and --noise, not pairs")
    if args.lc is not None and not abs(args.lc) <= 100:
        raise EarmaskError(f"--lc must lie between -100 and 100 dB, not {args.lc:g}")
    if args.save_mixtures:
        if args.model or args.enhanced:
            raise EarmaskError("--save-mixtures scores nothing; leave out --model and --enhanced")
        for target, folder in product(("clean", "noisy"), (args.speech, args.noise)):
            if (args.save_mixtures / target).resolve().is_relative_to(folder.resolve()):
                raise EarmaskError(f"{args.save_mixtures / target}: lies in the input {folder}")
        outputs.claim(args.save_mixtures, ("clean", "noisy"), args.overwrite)
    else:
        outputs.claim(args.out, OUTPUTS, args.overwrite)


def _score(
    args: argparse.Namespace,
    mixtures: "MixtureSet",
    settings: dict[str, object],
    problems: list[str],
) -> None:
    from earmask.data.pairing import partners
    from earmask.evaluation import records
    from earmask.evaluation.comparisons import compare
    from earmask.evaluation.evaluate import evaluate
    from earmask.evaluation.report import write_report
    from earmask.evaluation.systems import folder_system, model_system, unique_labels

    folders = {folder: partners(mixtures, folder, problems) for folder in args.enhanced}
    for folder, paths in folders.items():
        mixtures = {name: make for name, make in mixtures.items() if name in paths}
        if not mixtures:
            raise EarmaskError(f"{folder}: shares no mixture with the other enhanced folders")
    names = args.model or ([] if folders else ["default"])
    models = {name: options.load_enhancer(name, args) for name in names}
    typed = [*models, *map(str, folders)]
    labels = unique_labels(typed)
    runs: list[System] = [model_system(model, args.mask) for model in models.values()]
    runs += map(folder_system, folders.values())

    criteria = {model.lc_db for model in models.values()} if args.lc is None else {args.lc}
    lc_db = criteria.pop() if len(criteria) == 1 else DEFAULT_LC_DB
    settings |= {
        "systems": dict(zip(labels, typed, strict=True)),
        "mask": args.mask,
        "lc_db": lc_db,
        "device": args.device,
        "precision": {
            label: model.precision for label, model in zip(labels, models.values(), strict=False)
        },
        "recogniser": args.words,
        "audiograms": args.audiograms and str(args.audiograms),
    }
    compared, baseline = _compared(args, labels, typed, list(models.values()))
    outputs.prepare_folder(args.out)
    systems = dict(zip(labels, runs, strict=True))
    evaluation = evaluate(mixtures, systems, problems, lc_db=lc_db, scorer=_scorer(args))
    if baseline:
        comparisons = compare(evaluation.results, compared, baseline, list(evaluation.measures))
        evaluation = replace(evaluation, comparisons=comparisons)

    print(records.terminal_table(evaluation), flush=True)
    csv_path, json_path, html_path, markdown_path, latex_path = (
        args.out / name for name in OUTPUTS
    )
    records.write_scores(csv_path, evaluation)
    records.write_summary(json_path, evaluation, settings)
    records.write_paper_tables(markdown_path, evaluation, "markdown")
    records.write_paper_tables(latex_path, evaluation, "latex")
    write_report(html_path, evaluation, settings)
    print(f"\nwrote {', '.join(OUTPUTS)} in {args.out}", flush=True)
    for warning in evaluation.warnings:
        outputs.say(f"warning: {warning}")


def _scorer(args: argparse.Namespace) -> "Scorer":
    """The measures that were asked for. A missing package is named before any work."""
    from earmask.evaluation.scoring import Scorer
    from earmask.hearing import read_audiograms
    from earmask.metrics.words import Recogniser

    has_clean = bool(args.speech or args.clean)
    asked = {"pesq": args.pesq, "dnsmos": args.dnsmos or not has_clean}
    if asked["pesq"]:
        require("--pesq", "pesq", "pesq")
    if asked["dnsmos"]:
        require("DNSMOS", "dnsmos", "speechmos", "onnxruntime", "requests")
    if args.audiograms:
        require("--audiograms", "hearing", "clarity")
    listeners = args.audiograms and read_audiograms(args.audiograms)
    recogniser = args.words and Recogniser(args.words, args.language, args.device)
    return Scorer(has_clean, [name for name in asked if asked[name]], listeners, recogniser)


def _compared(
    args: argparse.Namespace, labels: list[str], typed: list[str], models: list["Enhancer"]
) -> tuple[dict[str, list[str]], str | None]:
    """The labels of each compared system's runs, and the name of the baseline."""
    from earmask.evaluation.comparisons import seed_groups
    from earmask.evaluation.systems import UNPROCESSED

    if not args.baseline:
        return {}, None
    by_path = {Path(path): label for path, label in zip(typed, labels, strict=True)}
    label = by_path.get(Path(args.baseline), args.baseline)
    if label not in (*labels, UNPROCESSED):
        choices = ", ".join([*labels, UNPROCESSED])
        raise EarmaskError(f"--baseline {args.baseline} is not one of the systems: {choices}")
    records = {name: model.record for name, model in zip(labels, models, strict=False)}
    systems = seed_groups(records) if args.pool_seeds else {}
    pooled = {run for runs in systems.values() for run in runs}
    systems |= {name: [name] for name in (*labels, label) if name not in pooled}
    return systems, next(name for name, runs in systems.items() if label in runs)
