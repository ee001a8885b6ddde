"""The HTML report of an evaluation: its tables, charts, pictures and audio."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import soundfile
from torch import Tensor

from earmask._core.grid import FRAME_RATE, SAMPLE_RATE
from earmask._core.pages import data_url, figure_url, write_page
from earmask.auditory import cochleagram
from earmask.evaluation import charts, layout, plots
from earmask.evaluation.evaluate import Evaluation
from earmask.evaluation.layout import counted, score_rows
from earmask.evaluation.systems import UNPROCESSED, run_systems

# These bound the page's size, whatever the size of the set.
EXAMPLES = {"Hard": 0.1, "Typical": 0.5, "Easy": 0.9}  # quantiles of the unprocessed score
EXAMPLE_S = 8
MOST_GROUPS = 24


class Example(NamedTuple):
    title: str
    players: list[tuple[str, str, str]]  # a caption, a note and the audio's address
    picture: str


def write_report(path: Path, evaluation: Evaluation, settings: Mapping[str, object]) -> None:
    """Write the page. The systems run again on the examples, so no audio was kept for them."""
    summary, audio_keys = evaluation.summary, layout.audio_measures(evaluation)
    mask_keys = [key for key in evaluation.measures if key not in audio_keys]
    utterances = len({result.utterance for result in evaluation.results})
    mixtures = counted(len(evaluation.mixtures), "mixture")
    write_page(
        path,
        "evaluation.html",
        evaluation=evaluation,
        settings=settings,
        size=f"{mixtures} of {counted(utterances, 'utterance')}",
        tested=list(evaluation.systems),
        audio=score_rows(evaluation, summary.overall, audio_keys),
        change=score_rows(evaluation, summary.change, audio_keys, sign="+"),
        masks=score_rows(evaluation, summary.overall, mask_keys),
        comparisons=layout.comparison_rows(evaluation),
        groups=_groups(evaluation),
        examples=_examples(evaluation, audio_keys[0]),
        ranked_by=evaluation.measures[audio_keys[0]].label,
        example_s=EXAMPLE_S,
        undefined={
            reason: [f"{name} ({', '.join(systems)})" for name, systems in mixtures.items()]
            for reason, mixtures in evaluation.undefined().items()
        },
    )


def _groups(evaluation: Evaluation) -> list[tuple[str, str, dict[str, layout.Rows], int]]:
    """For each way of grouping: a title, a chart, the first tables, and how many there are."""
    summary, keys, groups = evaluation.summary, layout.main_measures(evaluation), []
    systems = list(summary.overall)
    if by_snr := summary.by_snr:
        tables = {f"{snr:g} dB": score_rows(evaluation, one, keys) for snr, one in by_snr.items()}
        groups.append(
            ("By SNR", figure_url(charts.snr_chart(by_snr, systems)), tables, len(tables))
        )
    if shown := dict(list(summary.by_noise.items())[:MOST_GROUPS]):
        tables = {noise: score_rows(evaluation, one, keys) for noise, one in shown.items()}
        chart = figure_url(charts.noise_chart(shown, systems))
        groups.append(("By noise", chart, tables, len(summary.by_noise)))
    return groups


def _examples(evaluation: Evaluation, key: str) -> list[Example]:
    ranked = sorted(
        (result.scores[key], result.mixture)
        for result in evaluation.results
        if result.system == UNPROCESSED and key in result.scores
    )
    chosen = {
        ranked[int(share * len(ranked))][1]: kind for kind, share in EXAMPLES.items() if ranked
    }
    return [_example(evaluation, name, kind, key) for name, kind in chosen.items()]


def _example(evaluation: Evaluation, name: str, kind: str, key: str) -> Example:
    mixture, measure = evaluation.mixtures[name](), evaluation.measures[key]
    outputs, ideals = run_systems(name, mixture, evaluation.systems, evaluation.lc_db)
    samples, frames = slice(EXAMPLE_S * SAMPLE_RATE), slice(EXAMPLE_S * FRAME_RATE)
    sounds = [(system, output.audio[samples]) for system, output in outputs.items()]
    clean = [] if mixture.clean is None else [("clean", mixture.clean[samples])]
    notes = {
        result.system: f"{measure.label} {measure.format(result.scores[key])}"
        for result in evaluation.results
        if result.mixture == name and key in result.scores
    }
    # One gain for all, so that their levels compare truly and none clips.
    gain = 1 / max(1, *(float(audio.abs().max()) for _, audio in sounds + clean))
    players = [(who, notes.get(who, ""), _audio_url(gain * audio)) for who, audio in sounds + clean]

    drawn = clean + sounds[: 1 + len(evaluation.systems)]
    masked = [one for one in evaluation.systems if ideals and outputs[one].mask is not None]
    figure, panels = plots.panels(len(drawn) + len(masked))
    axes, peak = iter(panels), float(cochleagram(sounds[0][1]).max())
    for index, (system, audio) in enumerate(drawn):
        plots.draw_cochleagram(next(axes), cochleagram(audio), system, peak)
        if index >= len(clean) and system in masked and (mask := outputs[system].mask) is not None:
            filterbank, title = outputs[system].filterbank, f"{system}: binary mask"
            ideal = ideals[filterbank].binary[frames]
            plots.draw_mask_errors(next(axes), mask[frames], ideal, title, filterbank)
    return Example(f"{kind}: {name}", players, figure_url(figure))


def _audio_url(audio: Tensor) -> str:
    file = io.BytesIO()
    soundfile.write(file, audio.numpy(), SAMPLE_RATE, "PCM_16", format="FLAC")
    return data_url("audio/flac", file.getvalue())
