"""MLflow: runs, the model registry, and the registered model's files."""
