"""Clean a bundled noisy sentence: write the audio and a picture, and print the scores.

The noise is as loud as the speech. No shipped model was trained on this recording.

example:
  earmask demo --model live -o live-demo
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from earmask._core.atomic import write_figure
from earmask.cli import options, outputs

if TYPE_CHECKING:
    from numpy import ndarray

_FILES = ("noisy.wav", "enhanced.wav", "clean.wav", "picture.png")


def add_arguments(parser: ArgumentParser) -> None:
    outputs.add_folder(parser, "earmask-demo", "replace files that are not an earlier demo's")
    options.add_model(parser)
    options.add_mask(parser)
    options.add_compute(parser)


def run(args: Namespace) -> int:
    import torch

    from earmask._core.grid import SAMPLE_RATE
    from earmask.audio import example_audio, write_audio
    from earmask.auditory import band_energies
    from earmask.evaluation.plots import enhancement_figure
    from earmask.metrics import si_sdr, stoi_and_estoi

    clean, noise = example_audio()
    noisy = clean + noise
    *sounds, picture = [args.out / name for name in _FILES]
    outputs.claim(args.out, _FILES, args.overwrite or _holds(sounds[0], noisy))

    model = options.load_enhancer(args.model, args)
    enhanced = model.enhance(noisy, SAMPLE_RATE, mask=args.mask)
    for path, audio in zip(sounds, (noisy, enhanced, clean), strict=True):
        write_audio(path, audio, SAMPLE_RATE, "PCM_16")
    both = torch.stack([torch.from_numpy(noisy), torch.from_numpy(enhanced)])
    before, after = band_energies(both, model.filterbank)
    mask = model.estimate_mask(noisy, SAMPLE_RATE, mask=args.mask)
    write_figure(picture, enhancement_figure(before, mask, after, filterbank=model.filterbank))

    reference = torch.from_numpy(clean)
    scores = zip(*stoi_and_estoi(both, reference), si_sdr(both, reference), strict=True)
    print(f"Model {model.name}, on a sentence in speech-shaped noise at 0 dB SNR\n")
    outputs.show(
        {"": name, "STOI": float(stoi), "ESTOI": float(estoi), "SI-SDR dB": f"{ratio_db:z.1f}"}
        for name, (stoi, estoi, ratio_db) in zip(("noisy", "enhanced"), scores, strict=True)
    )
    print(f"\nwrote {', '.join(_FILES)} in {args.out}")
    return 0


def _holds(path: Path, audio: "ndarray") -> bool:
    from earmask.audio import AudioReader

    if not path.exists():
        return False
    with AudioReader(path) as reader:
        return reader.info.samples == len(audio) and bool((next(reader.blocks()) == audio).all())
