# Add your mapping and other settings here. The source, the SQL destination and MLflow are Airflow Connections.
workdir: /data/work
dask_scheduler: tcp://dask-scheduler:8786
mlflow:
  ui_url: http://127.0.0.1:5000
