"""Listeners' hearing: audiograms, and the NAL-R amplification that they prescribe."""

from earmask.hearing.amplification import nal_r, nal_r_filter
from earmask.hearing.audiograms import read_audiograms

__all__ = ["nal_r", "nal_r_filter", "read_audiograms"]
