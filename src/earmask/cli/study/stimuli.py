"""Make Healy et al.'s stimuli: quiet, unprocessed, each system's output, and the IBM.

examples:
  earmask study stimuli --speech syllables/ --noise babble --snr -3 -5 --listeners 10
  earmask study stimuli --speech syllables/ --save-mixtures mixtures
  earmask study stimuli --speech syllables/ --model default live --enhanced other-tool/
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from earmask._core.errors import EarmaskError
from earmask.cli import options, outputs
from earmask.cli.study import design


def add_arguments(parser: ArgumentParser) -> None:
    outputs.add_folder(parser, "stimuli")
    design.add_speech(parser)
    options.add_list(
        parser,
        "--noise",
        help="speech-shaped, babble, audio files or folders (default: the first two)",
    )
    options.add_snrs(parser, "default: -5 -8")
    design.add_listeners(parser)
    options.add_model(parser, several=True)
    options.add_mask(parser)
    options.add_enhanced(parser, "folders that other tools made from the saved mixtures")
    parser.add_argument(
        "--save-mixtures", type=Path, metavar="DIR", help="only write the mixtures, for other tools"
    )
    options.add_compute(parser, usual_precision="float32, which every processor has")


def run(args: Namespace) -> int:
    noises = list(dict.fromkeys(args.noise or ["speech-shaped", "babble"]))
    if not args.save_mixtures:
        design.claim_stimuli(args, [*noises, *args.enhanced])
    elif args.model or args.enhanced:
        raise EarmaskError("--save-mixtures makes no stimuli; leave out --model and --enhanced")
    else:
        design.refuse_inside_speech(args.save_mixtures, args.speech)
        outputs.claim(args.save_mixtures, ["*.wav"], args.overwrite, noises)
    listeners = design.listeners_of(args)

    from earmask.audio import find_audio
    from earmask.data.noises import SPEECH_NOISES
    from earmask.evaluation.systems import unique_labels
    from earmask.study.material import Masker, make_masker, read_material
    from earmask.study.stimuli import ALGORITHM, healy_stimuli, save_mixtures

    if args.precision == "auto":  # which would give other sounds on another processor
        args.precision = "float32"
    names = args.model or ([] if args.enhanced or args.save_mixtures else ["default"])
    models = {name: options.load_enhancer(name, args) for name in names}
    material = read_material(args.speech)
    maskers: list[Masker] = []
    for noise in noises:
        is_folder = noise not in SPEECH_NOISES and Path(noise).is_dir()
        maskers += (
            make_masker(one, material, args.seed)
            for one in (find_audio(noise) if is_folder else [noise])
        )
    snrs_db = list(dict.fromkeys(args.snr or [-5.0, -8.0]))
    if args.save_mixtures:
        count = save_mixtures(material, maskers, snrs_db, args.save_mixtures, args.seed)
        print(f"wrote {count} mixtures to {args.save_mixtures}")
        return 0
    labels = unique_labels([*models, *map(str, args.enhanced)])
    if len(models) == 1:
        labels[0] = ALGORITHM
    if labels.count(ALGORITHM) > 1:
        raise EarmaskError(
            f"--enhanced: {ALGORITHM} names the model's condition; rename the folder"
        )
    systems = dict(zip(labels, [*models.values(), *args.enhanced], strict=True))
    made = healy_stimuli(material, maskers, snrs_db, systems, args.seed, mask=args.mask)
    design.present_stimuli(made, material, listeners, args)
    print(f"wrote {args.out}")
    return 0
