"""For an add-on's figures: the common style and charts. This loads Matplotlib."""

from feedsim.report.style import SIZE, Slide, label_ticks, legend, render, slide, styled, wrap
