"""Listeners' hearing: audiograms, and the NAL-R amplification that they prescribe."""

from earmask.hearing.amplification import nal_r, nal_r_filter
from earmask.hearing.audiograms import Ears, read_audiograms, read_listeners

__all__ = ["Ears", "nal_r", "nal_r_filter", "read_audiograms", "read_listeners"]
