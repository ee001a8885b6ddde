"""Repeat Yu et al.'s experiments, and compare LWHF with four other measures.

example:
  earmask study mask-errors --speech sentences/ -o mask-errors
"""

from argparse import ArgumentParser, Namespace

from earmask._core.atomic import write_figure
from earmask.cli import options, outputs
from earmask.cli.study import design
from earmask.tables import write_table


def add_arguments(parser: ArgumentParser) -> None:
    outputs.add_folder(parser, "mask-errors")
    design.add_speech(parser)
    design.add_one_noise(parser)
    options.add_snrs(parser, "of the random errors (default: -15 -10 -7 -5 0 5)")
    options.add_list(
        parser, "--percent", type=float, help="of units flipped at random (default: 25 50)"
    )
    parser.add_argument(
        "--stimuli",
        action="store_true",
        help="also write audio and orders; the options below imply it",
    )
    design.add_listeners(parser)


def run(args: Namespace) -> int:
    inputs = [args.speech, args.noise, args.audiograms]
    outputs.claim(args.out, ("measures.csv", "measures.png"), args.overwrite, inputs)
    about_listeners = args.listeners or args.audiograms or args.each_once or args.practice
    if with_stimuli := args.stimuli or about_listeners:
        design.claim_stimuli(args, [args.noise])
    listeners = design.listeners_of(args)

    from earmask.study import mask_errors as yu
    from earmask.study.material import make_masker, read_material
    from earmask.study.plots import MEASURE_LABELS, mask_error_figure

    conditions = yu.paper_conditions(args.percent or yu.PERCENTAGES, args.snr or yu.SNRS_DB)
    material = read_material(args.speech)
    masker = make_masker(args.noise, material, args.seed)
    plan = (material, masker, conditions, args.seed)
    if with_stimuli:
        design.present_stimuli(
            yu.yu_stimuli(yu.make_trials(*plan), masker.name), material, listeners, args
        )
    measures = yu.measure_trials(yu.make_trials(*plan))
    rows = [{"condition": c.mask, "snr_db": c.snr_db, **measures[c]} for c in conditions]
    write_table(args.out / "measures.csv", rows)
    write_figure(args.out / "measures.png", mask_error_figure(measures, yu.PAPER_SCORES))
    outputs.show({**row, "snr_db": f"{row['snr_db']:g}"} for row in rows)
    if yu.PAPER_SCORES.keys() <= measures.keys():
        print("\nPearson's r with the nine listener scores in the text of Yu et al.:")
        for name, r in yu.correlations(measures, yu.PAPER_SCORES).items():
            print(f"  {MEASURE_LABELS[name]:8}{r:6.3f}")
    print(f"wrote {args.out}")
    return 0
