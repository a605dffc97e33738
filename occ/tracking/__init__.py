"""MLflow: studies and models."""
