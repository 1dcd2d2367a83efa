"""The registered model. MLflow stores this file as the model's code, so nothing is pickled."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel


class Nextterm(PythonModel):
    def load_context(self, context: Any) -> None:
        folder = Path(context.artifacts["nextterm"])
        # An installed nextterm comes first, with its compiled kernels; else the model's own copy serves.
        sys.path.append(str(folder / "code"))
        from pipeline.tracking.bundle import Bundle

        self.bundle = Bundle.read(folder)

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        from pipeline.errors import BadInput

        try:
            return self.bundle.answer(
                model_input["student_id"].tolist(), model_input["record"].tolist()
            ).to_pandas()
        except BadInput as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


set_model(Nextterm())
