"""Score listeners' answers, and write the statistics as CSV files and as a report.

It reads the answers of `study run`, and every table that `study confusions` reads. Closed sets are
scored in per cent correct, typed answers in words right, and adaptive tracks by their threshold.

examples:
  earmask study results stimuli/answers -o results
  earmask study results stimuli/answers --transcripts sentences/ -o results
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from earmask._core.errors import EarmaskError
from earmask.cli import outputs
from earmask.tables import find_tables, formatted, read_table


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("answers", nargs="+", type=Path, metavar="ANSWERS", help="tables, or folders of them")
    add(
        "--transcripts",
        type=Path,
        metavar="PATH",
        help="for typed answers: a table of item and transcript, or a folder of NAME.txt",
    )
    add("--features", type=Path, metavar="TABLE", help="for SINFA (default: the 16 consonants)")
    outputs.add_folder(parser, "results")


def run(args: Namespace) -> int:
    from earmask.study import read_features, score_answers
    from earmask.study.results import FILES, summarise_study, text_tables, write_results

    paths = [path for given in args.answers for path in _tables_in(given)]
    outputs.claim(args.out, FILES, args.overwrite, [*paths, args.features, args.transcripts])
    scores = score_answers(paths, args.features and read_features(args.features), args.transcripts)
    results = summarise_study(scores)
    write_results(args.out, scores, results, paths)
    for rows in text_tables(scores, results).values():
        if rows:
            print(formatted(rows), end="\n\n")
    for note in results.notes:
        outputs.say(note)
    print(f"wrote {args.out / 'report.html'}")
    return 0


def _tables_in(path: Path) -> list[Path]:
    """A table itself, those in a folder, or the answers in a folder of stimuli."""
    from earmask.study.orders import ANSWERS

    if not path.is_dir():
        return [path]
    if (path / "manifest.csv").exists():
        found = _answered([*find_tables(path / ANSWERS), *find_tables(path / "orders")])
    elif (path.resolve().parent / "manifest.csv").exists():
        found = _answered(find_tables(path))
    else:
        found = find_tables(path)
    if not found:
        raise EarmaskError(f"{path}: holds no tables of answers")
    return found


def _answered(paths: list[Path]) -> list[Path]:
    """Leave out the orders that nobody has filled in, and refuse two copies of one that is."""
    found: dict[str, Path] = {}
    for path in paths:
        if path.parent.resolve().name == "orders":
            table = read_table(path)
            if "heard" in table.columns and not any(row.get("heard") for row in table):
                continue
        if (other := found.setdefault(path.stem.casefold(), path)) != path:
            raise EarmaskError(f"{other} and {path} both hold answers; name the files to score")
    return list(found.values())
