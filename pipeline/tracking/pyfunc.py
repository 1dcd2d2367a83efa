"""The registered model. MLflow stores this file as the model's code, so nothing is pickled."""

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel


def nextterm_is_installed() -> bool:
    """Whether `pipeline` is our package, and not a user's module of that name. It is not imported."""
    try:
        found = find_spec("pipeline")
    except ValueError:
        # A module that was made by hand has no spec.
        return False
    folders = (found and found.submodule_search_locations) or []
    return any(Path(folder, "tracking", "model_code.py").is_file() for folder in folders)


class Nextterm(PythonModel):
    def load_context(self, context: Any) -> None:
        folder = Path(context.artifacts["nextterm"])
        # An installed nextterm comes first, since its kernels are already compiled.
        if nextterm_is_installed():
            package = "pipeline"
        else:
            [own_copy] = (folder / "code").glob("nextterm_*.zip")
            sys.path.append(str(own_copy))
            package = own_copy.stem
        self.bad_input = import_module(f"{package}.errors").BadInput
        self.bundle = import_module(f"{package}.tracking.bundle").Bundle.read(folder)

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        students = model_input["student_id"].tolist()
        records = model_input["record"].tolist()
        try:
            return self.bundle.answer(students, records).to_pandas()
        except self.bad_input as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


set_model(Nextterm())
