"""Make Healy et al.'s stimuli: quiet, unprocessed, algorithm and IBM.

example:
  earmask study stimuli --speech syllables/ --noise babble --snr -3 -5 --listeners 10
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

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
    options.add_model(parser)
    options.add_compute(parser)


def run(args: Namespace) -> int:
    noises = list(dict.fromkeys(args.noise or ["speech-shaped", "babble"]))
    design.claim_stimuli(args, noises)
    listeners = design.listeners_of(args)

    from earmask.audio import find_audio
    from earmask.data.noises import SPEECH_NOISES
    from earmask.study.material import Masker, make_masker, read_material
    from earmask.study.stimuli import healy_stimuli

    model, material = options.load_model(args.model, args), read_material(args.speech)
    maskers: list[Masker] = []
    for noise in noises:
        is_folder = noise not in SPEECH_NOISES and Path(noise).is_dir()
        maskers += (
            make_masker(one, material, args.seed)
            for one in (find_audio(noise) if is_folder else [noise])
        )
    snrs_db = list(dict.fromkeys(args.snr or [-5.0, -8.0]))
    design.present(healy_stimuli(material, maskers, snrs_db, model, args.seed), listeners, args)
    print(f"wrote {args.out}")
    return 0
