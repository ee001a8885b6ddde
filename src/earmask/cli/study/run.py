"""Give a listener the test, on a page that only this computer can reach.

Consonants get a grid of buttons, and anything else gets typed answers. Each answer is saved at once
in STIMULI/answers. To go on after an interruption, run the command again.

examples:
  earmask study run stimuli --listener NAME
  earmask study run stimuli --listener NAME --task closed --order healy
  earmask study run stimuli --listener NAME --adaptive --conditions unprocessed algorithm
"""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import fields
from pathlib import Path

from earmask.cli import options, outputs


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("stimuli", type=Path, help="the folder that `study stimuli` wrote")
    parser.add_argument(
        "--listener", metavar="NAME", help="an order's name, or a new one for a free unaided order"
    )
    parser.add_argument(
        "--port", type=_count, default=8642, metavar="N", help="default: 8642; 0 takes a free one"
    )
    # Options that are left out stay unset, so that a test which has begun keeps its own.
    protocol = parser.add_argument_group("the protocol", argument_default=SUPPRESS)
    add = protocol.add_argument
    add("--task", choices=("closed", "typed"), help="a button for each item's name, or typing")
    options.add_list(protocol, "--choices", metavar="LABEL", help="the buttons of a closed set")
    add(
        "--transcripts",
        type=lambda path: str(Path(path).absolute()),
        metavar="PATH",
        help="the right answers: a table of item and transcript, or a folder of NAME.txt",
    )
    options.add_list(protocol, "--conditions", metavar="NAME", help="default: all")
    add(
        "--order",
        choices=("file", "healy"),
        help="as in orders/ (default), or each noise and SNR's conditions together and quiet last",
    )
    add("--adaptive", action="store_true", help="track the speech reception threshold")
    add("--track-trials", type=options.positive_int, metavar="N", help="default: 30")
    add("--practice-trials", type=_count, metavar="N", help="default: 5")
    add("--break-every", type=_count, metavar="N", help="trials (default: 50; 0 for no breaks)")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def run(args: Namespace) -> int:
    from earmask.study.orders import UNAIDED
    from earmask.study.plan import StudyProtocol
    from earmask.study.runner import ListeningTest
    from earmask.study.server import HOST, open_server

    given = {f.name: getattr(args, f.name) for f in fields(StudyProtocol) if hasattr(args, f.name)}
    test = ListeningTest(args.stimuli, args.listener, **given)
    server = open_server(test, args.port)
    answered = 0 if test.is_practice else test.answered
    print(f"{test.listener} follows {test.order_path}: {answered} of {test.plan.length} answered.")
    if test.plan.group == UNAIDED and (args.stimuli / "gains.csv").exists():
        outputs.say(f"{test.listener} has no audiogram here, and will hear no amplification")
    if test.protocol.practice_trials and not test.plan.practice:
        outputs.say("no practice, as it would give test items away; see `study stimuli --practice`")
    print(f"The answers go to {test.answers_path}. Press Ctrl+C to stop.")
    print(f"Open http://{HOST}:{server.port}/", flush=True)
    server.serve_forever()
    return 0
