"""Run the listening tests of Healy et al. (2014) and Yu et al. (2014), from stimuli to statistics.

examples:
  earmask study stimuli --speech syllables/ --audiograms audiograms.csv -o stimuli
  earmask study run stimuli --listener NAME
  earmask study results stimuli/answers -o results
  earmask study confusions trials.csv -o results
  earmask study mask-errors
  earmask study fit scores.csv --speech sentences/ -o fit
"""

from argparse import ArgumentParser

from earmask.cli.commands import add_commands

TASKS = {
    "stimuli": "make Healy et al.'s stimuli, with NAL-R and presentation orders",
    "run": "give a listener the test, in a web browser",
    "results": "score the answers, and write statistics and a report",
    "confusions": "find per cent correct, information transfer and SINFA",
    "mask-errors": "repeat Yu et al.'s experiments with chosen errors in a mask",
    "fit": "fit LWHF's parameters to listeners' scores",
}


def add_arguments(parser: ArgumentParser) -> None:
    add_commands(parser, __name__, TASKS, "TASK")
