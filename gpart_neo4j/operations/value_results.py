"""What `regress` and `predict` answer with a model of a number."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from gpart_neo4j.graph import Column, Floats, Matrix
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations.answers import Answers
from gpart_neo4j.operations.config.features import IntervalKeys
from gpart_neo4j.operations.core.operation import OutputColumn

if TYPE_CHECKING:
    from gpart_neo4j.learning.tasks.regression.regressor import Regressor
    from gpart_neo4j.report.figures import Figure


class ValueAnswers(Answers["Regressor", object]):
    kind = "regressor"
    columns = (
        OutputColumn("predictedValue", float, "write_property"),
        OutputColumn("predictedLow", float, "predicted_low_property"),
        OutputColumn("predictedHigh", float, "predicted_high_property"),
    )
    own_keys = IntervalKeys

    def decode(self, saved: SavedModel) -> "Regressor":
        from gpart_neo4j.learning.serialization.file_format import CODEC
        from gpart_neo4j.learning.tasks.regression.regressor import Regressor

        return CODEC.decode(Regressor, saved.architecture, saved.arrays)

    def fields(self, model: "Regressor", keys: object) -> dict[str, Any]:
        notes = []
        if not model.intervals.is_calibrated:
            notes.append(
                "There were too few validation nodes to calibrate the intervals, so they may well "
                "cover less than 90%. Label more nodes."
            )
        return {"target_property": model.spec.target_property, "notes": notes}

    def node_properties(
        self, model: "Regressor", estimates: Matrix, keys: object
    ) -> dict[str, Column]:
        return model.answer(estimates)

    def figures(self, rows: Mapping[str, Column], certainty: Floats) -> "Iterator[Figure]":
        from gpart_neo4j.report import regressors

        return regressors.from_answers(rows, certainty)


VALUES = ValueAnswers()
