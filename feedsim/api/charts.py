"""The shared charts and style, for an add-on's figures. Importing this loads Matplotlib."""

from feedsim.report import charts
from feedsim.report.style import Slide, label_ticks, render, slide, styled, wrap
