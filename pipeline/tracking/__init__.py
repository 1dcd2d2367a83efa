"""What ML ops see: MLflow's runs and registry, monitoring, and the night's page."""
