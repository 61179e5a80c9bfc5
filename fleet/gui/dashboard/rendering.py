"""Renders the templates. Every value is escaped, and stripped of what could reorder or hide text."""

import time

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fleet.gui.dashboard import address, badges, buttons, hiding
from fleet.gui.dashboard.run import diff
from fleet.model import sandbox, subtasks, text, units
from fleet.model.routing import FIELDS
from fleet.policy import parking
from fleet.reporting import costs, task_report
from fleet.reporting.formats import budget_wording, campaign, change_wording, pull_state, task_wording, wording
from fleet.reporting.formats.outline import CODE


def render(template: str, **context: object) -> str:
    return _ENVIRONMENT.get_template(f"{template}.html").render(context)


def prose(words: str) -> Markup:
    """The words, with what is between backticks set as code."""
    parts = enumerate(CODE.split(text.printable(words)))
    return Markup().join(Markup("<code>%s</code>") % part[1:-1] if index % 2 else part for index, part in parts)


def web_address(url: str | None) -> str | None:
    """The address if it is a web page's. A forge gave it, so it could be a script."""
    return url if url and url.lower().startswith(("https://", "http://")) else None


def _finalize(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return text.printable(value)
    return "" if value is None else value


_ENVIRONMENT = Environment(
    loader=PackageLoader("fleet.gui.dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_finalize,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.filters.update(
    prose=prose,
    without_secrets=hiding.text_without_secrets,
    web_address=web_address,
    number="{:,}".format,
    count_of=text.count,
    dollars=wording.dollars,
    duration=units.show_duration,
)
_ENVIRONMENT.globals.update(
    link=address.link,
    part_link=address.part_link,
    task_link=address.task_link,
    PERIODS=address.PERIODS,
    MOST_FILES=diff.MOST_FILES,
    ROUTE_FIELDS=FIELDS,
    badges=badges,
    buttons=buttons,
    # The words of `report` and `why`.
    budget_wording=budget_wording,
    campaign_wording=campaign,
    change_wording=change_wording,
    task_wording=task_wording,
    wording=wording,
    cost_of=costs.cost_of,
    grade_of=task_report.grade_of,
    describe_blocked=sandbox.describe_blocked,
    proposed_split=parking.proposed_split,
    numbers_after=subtasks.numbers_after,
    pull_state_in_words=pull_state.pull_state_in_words,
    strftime=time.strftime,
)
