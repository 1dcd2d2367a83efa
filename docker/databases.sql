-- Run once, when PostgreSQL's volume is new. The tables go to the database nextterm, which the image creates.
CREATE DATABASE airflow;
CREATE DATABASE mlflow;
