"""A `[metrics.NAME]` table: a metric of the user's own."""

import inspect
from typing import Annotated, Any, Self

from pydantic import TypeAdapter, ValidationError, model_validator

from feedsim.measures import Better, MetricPeriod, MetricSettings, MetricSpec, Unit
from feedsim.plugins.choice import Choice, OneOf, TableWithChoice
from feedsim.plugins.untrusted import StandIn
from feedsim.settings import explain, setting


class OwnMetric(TableWithChoice):
    """A metric of your own. Its class's settings stand beside `kind`."""

    choice_field = "own_class"
    own_class: Annotated[Choice, OneOf("metric")]
    label: str | None = setting(None, "Absent: the class's, or else the name", max_length=60)
    unit: Unit | None = setting(None, "Absent: the class's")
    better: Better | None = setting(None, "Absent: the class's")
    meaning: str | None = setting(None, "Absent: the class's docstring")

    @model_validator(mode="after")
    def _filled_in(self) -> Self:
        """From the class, so that saved results can tell of it without running it."""
        if issubclass(own := self.own_class.part, StandIn):
            return self
        told = {key: getattr(own, key) for key in ("label", "unit", "better")}
        told["meaning"] = " ".join(inspect.cleandoc(own.__doc__ or "").split("\n\n")[0].split())
        for key, value in told.items():
            allowed: Any = type(self).model_fields[key].annotation
            try:
                TypeAdapter(allowed).validate_python(value)
            except ValidationError as failure:
                fault = explain(failure.errors()[0])
                raise ValueError(f"the {key} of {own.__name__} {fault}") from None
        return self.model_copy(update={k: v for k, v in told.items() if getattr(self, k) is None})

    def spec(self, name: str) -> MetricSpec:
        def measure(period: MetricPeriod) -> float | None:
            return period.own_value(name)

        label = self.label or name.replace("_", " ").capitalize()
        meaning = self.meaning or "A metric of the scenario's own"
        return MetricSpec(name, label, self.unit or "index", self.better, meaning, measure)


def split_metrics(table: Any) -> tuple[Any, dict[str, Any]]:
    """`[metrics]` without the tables of own metrics, and those."""
    if not isinstance(table, dict):
        return table, {}
    own = {
        name: value
        for name, value in table.items()
        if name not in MetricSettings.model_fields
        and (isinstance(value, dict) or (isinstance(value, str) and ":" in value))
    }
    rest = {key: value for key, value in table.items() if key not in own}
    return rest, {name: {"kind": v} if isinstance(v, str) else v for name, v in own.items()}
