"""Reports, terminal output, colours and wording, for an add-on's results."""

from feedsim.report.blocks import Block, Heading, Picture, Row, Table, Terms, Text, marked, remarks
from feedsim.report.colours import (
    BLUE,
    FAINT,
    INK,
    MUTED,
    ORANGE,
    PALETTE,
    SKY,
    policy_colours,
    unlike_colours,
)
from feedsim.report.describing import describe_policy, describe_settings
from feedsim.report.headline import headline, metric_in
from feedsim.report.report import Report
from feedsim.report.terminal import for_shell, progress_bar, say, say_path
from feedsim.report.wording import (
    MISSING,
    compact,
    counted,
    difference,
    in_a_sentence,
    listed,
    number,
    run_time,
    with_interval,
)
