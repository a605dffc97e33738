"""What `mlflow models serve` runs. MLflow stores this file in place of a pickle."""

from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

import occ


class ServedModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.model = occ.load(context.artifacts["model"])

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        try:
            return self.model.explain(_as_table(model_input))
        except ValueError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _as_table(request: Any) -> Any:
    """The `inputs` and `instances` forms of a request arrive as records, as columns or as one record."""
    if isinstance(request, dict):
        return pd.DataFrame(
            {name: pd.Series(values if _is_many(values) else [values]) for name, values in request.items()}
        )
    if isinstance(request, list) and request and isinstance(request[0], dict):
        return pd.DataFrame(request)
    return request


def _is_many(values: Any) -> bool:
    return isinstance(values, list) or getattr(values, "ndim", 0) > 0


set_model(ServedModel())
