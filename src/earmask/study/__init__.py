"""The listening studies of Healy et al. (2014) and Yu et al. (2014): stimuli and analysis.

The names here need only NumPy. The modules that make and score audio are imported by name.
"""

from earmask.hearing.amplification import nal_r, nal_r_filter
from earmask.hearing.audiograms import read_audiograms, read_listeners
from earmask.study.analysis import analyse_responses
from earmask.study.consonants import CONSONANTS, FeatureTable, read_features
from earmask.study.information import information_transfer, sinfa
from earmask.study.percent_correct import proportion_benefit, rau
from earmask.study.responses import read_responses
from earmask.study.scores import score_answers

__all__ = [
    "CONSONANTS",
    "FeatureTable",
    "analyse_responses",
    "information_transfer",
    "nal_r",
    "nal_r_filter",
    "proportion_benefit",
    "rau",
    "read_audiograms",
    "read_features",
    "read_listeners",
    "read_responses",
    "score_answers",
    "sinfa",
]
