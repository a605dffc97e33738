"""Airflow and MLflow as running services: their settings, `occ up`, and the parts that DAG files are made of."""
