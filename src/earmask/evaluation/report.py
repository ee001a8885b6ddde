"""One HTML file that holds an evaluation's tables, charts, pictures and audio, and no scripts."""

import base64
import io
import warnings
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from pathlib import Path

import soundfile
from matplotlib.figure import Figure
from torch import Tensor

from earmask import __version__
from earmask._core.atomic import write_text
from earmask._core.grid import FRAME_RATE, SAMPLE_RATE
from earmask.auditory import cochleagram
from earmask.evaluation import charts, plots
from earmask.evaluation.evaluate import Evaluation
from earmask.evaluation.measures import MASK_MEASURES, MEASURES, SIGNAL_MEASURES, Measure
from earmask.evaluation.records import TERMINAL_MEASURES, counted, present
from earmask.evaluation.summary import Estimate, ScoreTable
from earmask.evaluation.systems import BASELINES, UNPROCESSED, run_systems
from earmask.tables import first_few

# These bound the page's size, whatever the size of the set.
EXAMPLES = {"Hard": 0.1, "Typical": 0.5, "Easy": 0.9}  # quantiles of the unprocessed STOI
EXAMPLE_S = 8
MOST_GROUPS = 24
MOST_LISTED = 50

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src data:"


def write_report(path: Path, evaluation: Evaluation, settings: Mapping[str, object]) -> None:
    """Write the page. The systems run again on the examples, so no audio was kept for them."""
    style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    with warnings.catch_warnings():
        # Names in scripts that the charts' font lacks are still right in the tables.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        page = "\n".join(
            [
                '<!doctype html><html lang="en"><meta charset="utf-8">',
                f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
                '<meta name="viewport" content="width=device-width, initial-scale=1">',
                f"<title>earmask evaluation</title><style>{style}</style><body>",
                *_overview(evaluation),
                *_groups(evaluation),
                *_examples(evaluation),
                *_left_out(evaluation),
                "<h2>Settings</h2><dl>",
                *(_tag("dt", key) + _tag("dd", value) for key, value in settings.items()),
                f"<dt>earmask</dt><dd>{__version__}</dd></dl></body></html>",
            ]
        )
    write_text(path, page)


def _overview(evaluation: Evaluation) -> Iterator[str]:
    summary, total = evaluation.summary, len(evaluation.mixtures)
    utterances = len({result.utterance for result in evaluation.results})
    yield "<h1>earmask evaluation</h1>"
    yield (
        f"<p>{counted(total, 'mixture')} of {counted(utterances, 'utterance')}. Each ± is a 95 % "
        "confidence interval over utterances; n is given where a score covers fewer mixtures.</p>"
    )
    notices = list(evaluation.warnings)
    if evaluation.problems or evaluation.undefined():
        notices.append("Some files were left out or lack a score. They are listed at the end.")
    yield from (f'<p class="notice">{escape(notice)}</p>' for notice in notices)
    yield "<h2>Overall</h2>"
    yield _table("Audio", summary.overall, SIGNAL_MEASURES)
    yield _table("Change from unprocessed", summary.change, SIGNAL_MEASURES, sign="+")
    caption = f"Binary mask against the ideal one, at a criterion of {evaluation.lc_db:g} dB"
    yield _table(caption, summary.overall, MASK_MEASURES)
    yield (
        "<p>Unprocessed counts as a mask of all ones. LWHF weights misses (R1) and false alarms "
        "(R2) by loudness; it ranks conditions, and is not a proportion of words correct.</p>"
    )


def _groups(evaluation: Evaluation) -> Iterator[str]:
    summary, systems = evaluation.summary, list(evaluation.summary.overall)
    if by_snr := summary.by_snr:
        yield "<h2>By SNR</h2>"
        yield _image(charts.snr_chart(by_snr, systems), "Scores by SNR")
        yield from _details({f"{snr_db:g} dB": table for snr_db, table in by_snr.items()})
    if by_noise := summary.by_noise:
        yield "<h2>By noise</h2>"
        shown = dict(list(by_noise.items())[:MOST_GROUPS])
        yield _image(charts.noise_chart(shown, systems), "Scores by noise")
        yield from _details(by_noise)


def _details(tables: Mapping[str, ScoreTable]) -> Iterator[str]:
    if len(tables) > MOST_GROUPS:
        yield f"<p>The first {MOST_GROUPS} of {len(tables)}; summary.json has them all.</p>"
    yield "<details><summary>The numbers</summary>"
    for caption in list(tables)[:MOST_GROUPS]:
        yield _table(caption, tables[caption], TERMINAL_MEASURES)
    yield "</details>"


def _examples(evaluation: Evaluation) -> Iterator[str]:
    ranked = sorted(
        (result.scores["stoi"], result.mixture)
        for result in evaluation.results
        if result.system == UNPROCESSED and "stoi" in result.scores
    )
    if not ranked:
        return
    yield "<h2>Examples</h2>"
    yield (
        "<p>The mixtures at the 10th, 50th and 90th percentiles of unprocessed STOI, "
        f"up to {EXAMPLE_S} s of each.</p>"
    )
    chosen = {ranked[int(share * len(ranked))][1]: kind for kind, share in EXAMPLES.items()}
    for name, kind in chosen.items():
        yield _tag("h3", f"{kind}: {name}")
        yield from _example(evaluation, name)


def _example(evaluation: Evaluation, name: str) -> Iterator[str]:
    mixture = evaluation.mixtures[name]()
    outputs, ideals = run_systems(name, mixture, evaluation.systems, evaluation.lc_db)
    samples, frames = slice(EXAMPLE_S * SAMPLE_RATE), slice(EXAMPLE_S * FRAME_RATE)
    clean = mixture.clean[samples]
    audio = {system: output.audio[samples] for system, output in outputs.items()}

    stoi = {r.system: r.scores.get("stoi") for r in evaluation.results if r.mixture == name}
    # One gain for all, so that their levels compare truly and none clips.
    gain = 1 / max(1, *(float(signal.abs().max()) for signal in (clean, *audio.values())))
    yield '<div class="players">'
    for system, signal in audio.items():
        score = "" if stoi[system] is None else f" <small>STOI {stoi[system]:.3f}</small>"
        yield _player(escape(system) + score, gain * signal)
    yield _player("clean", gain * clean)
    yield "</div>"

    heard = [UNPROCESSED, *evaluation.systems]
    masks = {
        s: mask for s in evaluation.systems if (mask := outputs[s].mask) is not None and ideals
    }
    figure, panels = plots.panels(1 + len(heard) + len(masks))
    axes = iter(panels)
    energies = {system: cochleagram(audio[system]) for system in heard}
    peak = float(energies[UNPROCESSED].max())
    plots.draw_cochleagram(next(axes), cochleagram(clean), "clean", peak)
    for system in heard:
        plots.draw_cochleagram(next(axes), energies[system], system, peak)
        if system in masks:
            title = f"{system}: binary mask"
            filterbank = outputs[system].filterbank
            ideal = ideals[filterbank].binary[frames]
            plots.draw_mask_errors(next(axes), masks[system][frames], ideal, title, filterbank)
    yield _image(figure, f"Cochleagrams over {plots.RANGE_DB} dB, and mask errors")


def _left_out(evaluation: Evaluation) -> Iterator[str]:
    if undefined := evaluation.undefined():
        yield "<h2>Undefined scores</h2><p>These are counted apart, not averaged in.</p>"
    for reason, mixtures in undefined.items():
        yield _tag("h3", f"{len(mixtures)} of {len(evaluation.mixtures)}: {reason}")
        yield _list([f"{name} ({', '.join(systems)})" for name, systems in mixtures.items()])
    if evaluation.problems:
        yield "<h2>Files left out</h2>"
        yield _list(evaluation.problems)


def _table(caption: str, table: ScoreTable, keys: Iterable[str], sign: str = "") -> str:
    keys = present(table, keys)
    total = max(estimate.scored for row in table.values() for estimate in row.values())
    head = "".join(_tag("th", text) for text in ["System", *(MEASURES[key].label for key in keys)])
    body = "".join(
        ("<tr>" if system in BASELINES else '<tr class="tested">')
        + _tag("th", system)
        + "".join(f"<td>{_cell(row.get(key), MEASURES[key], total, sign)}</td>" for key in keys)
        + "</tr>"
        for system, row in table.items()
        if any(key in row for key in keys)
    )
    return (
        f'<div class="scroll"><table>{_tag("caption", caption)}'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def _cell(estimate: Estimate | None, measure: Measure, total: int, sign: str) -> str:
    if estimate is None:
        return ""
    notes = [f"± {measure.format(estimate.margin)}"] if estimate.margin >= 0 else []
    notes += [f"n = {estimate.scored}"] if estimate.scored < total else []
    return f"{measure.format(estimate.value, sign)}<small>{', '.join(notes)}</small>"


def _list(items: list[str]) -> str:
    shown = first_few(items, MOST_LISTED, "and {} more, in summary.json")
    return f"<ul>{''.join(_tag('li', item) for item in shown)}</ul>"


def _tag(name: str, text: object) -> str:
    return f"<{name}>{escape(str(text))}</{name}>"


def _image(figure: Figure, description: str) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="webp", dpi=130, pil_kwargs={"quality": 90})
    return f'<p><img alt="{description}" src="{_data_url("image/webp", file)}"></p>'


def _player(caption_html: str, audio: Tensor) -> str:
    file = io.BytesIO()
    soundfile.write(file, audio.numpy(), SAMPLE_RATE, "PCM_16", format="FLAC")
    return (
        f"<figure><figcaption>{caption_html}</figcaption>"
        f'<audio controls src="{_data_url("audio/flac", file)}"></audio></figure>'
    )


def _data_url(media_type: str, file: io.BytesIO) -> str:
    return f"data:{media_type};base64,{base64.b64encode(file.getvalue()).decode()}"
