name: nextterm

x-nextterm: &nextterm
  image: nextterm
  pull_policy: never
  init: true
  restart: unless-stopped
  volumes:
    - data:/data
    - ./nextterm.yaml:/etc/nextterm.yaml:ro

x-patience: &patience
  interval: 10s
  timeout: 30s
  retries: 6
  start_period: 120s

# airflow-init writes airflow.cfg, with random keys, to the volume that all of Airflow shares.
x-airflow: &airflow
  AIRFLOW_HOME: /data/airflow
  AIRFLOW__API__BASE_URL: http://127.0.0.1:8080
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://airflow-api:8080/execution/
  AIRFLOW__CORE__HOSTNAME_CALLABLE: socket.gethostname
  AIRFLOW__CORE__LOAD_EXAMPLES: "false"
  AIRFLOW__CORE__PARALLELISM: "4"
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://nextterm:${POSTGRES_PASSWORD:?set it in docker/.env}@postgres:5432/airflow
  AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT: "60"
  AIRFLOW_CONN_NEXTTERM_MLFLOW: http://mlflow:5000
  AIRFLOW_CONN_NEXTTERM_PUBLISH: postgresql://nextterm:${POSTGRES_PASSWORD:?}@postgres:5432/nextterm
  AIRFLOW_CONN_NEXTTERM_SOURCE: ${NEXTTERM_SOURCE:?set it in docker/.env}
  NEXTTERM_CONFIG: /etc/nextterm.yaml
  NEXTTERM_WORKDIR: /data/work

services:
  postgres:
    image: postgres:17
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: nextterm
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    ports: ["127.0.0.1:5432:5432"]
    healthcheck:
      <<: *patience
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, nextterm]

  mlflow:
    <<: *nextterm
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 1 --artifacts-destination /data/mlflow
      --allowed-hosts mlflow:5000,127.0.0.1:5000,localhost:5000
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://nextterm:${POSTGRES_PASSWORD:?}@postgres:5432/mlflow
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      <<: *patience
      test: [CMD, curl, -fsS, "http://127.0.0.1:5000/health"]

  # Whoever reaches a Dask scheduler can run code on its workers, so its port is not published.
  dask-scheduler:
    <<: *nextterm
    command: dask scheduler --host 0.0.0.0 --port 8786 --no-dashboard --dashboard-address 127.0.0.1:8787
    healthcheck:
      <<: *patience
      test: [CMD, curl, -fsS, "http://127.0.0.1:8787/health"]

  # Dask's own limit is the memory divided by the cores, and a worker pauses near it. Jobs keep their data
  # in the store, so a paused worker has nothing to spill and would wait for ever.
  dask-worker:
    <<: *nextterm
    command: >-
      dask worker tcp://dask-scheduler:8786 --nthreads 1 --memory-limit 0
      --no-dashboard --dashboard-address 127.0.0.1:8790
    environment:
      PYSTOW_HOME: /data/.cache/pystow
    deploy:
      replicas: 2
    depends_on:
      dask-scheduler: { condition: service_healthy }
    healthcheck:
      <<: *patience
      test: [CMD, curl, -fsS, "http://127.0.0.1:8790/health"]

  airflow-init:
    <<: *nextterm
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        TORCH_INDEX: ${TORCH_INDEX:-}
    restart: "no"
    command:
      - sh
      - -ec
      - |
        umask 077
        nextterm install-dags "$$AIRFLOW_HOME"
        printf '{"admin": "%s"}' "$$ADMIN_PASSWORD" >"$$AIRFLOW_HOME/simple_auth_manager_passwords.json.generated"
        airflow db migrate
    environment:
      <<: *airflow
      ADMIN_PASSWORD: ${AIRFLOW_PASSWORD:?set it in docker/.env}
    depends_on:
      postgres: { condition: service_healthy }

  airflow-api:
    <<: *nextterm
    command: airflow api-server --host 0.0.0.0 --port 8080 --workers 1
    environment: *airflow
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      airflow-init: { condition: service_completed_successfully }
    healthcheck:
      <<: *patience
      test: [CMD, curl, -fsS, "http://127.0.0.1:8080/api/v2/version"]

  airflow-dags:
    <<: *nextterm
    command: airflow dag-processor
    environment: *airflow
    depends_on:
      airflow-init: { condition: service_completed_successfully }
    healthcheck:
      <<: *patience
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob]

  airflow-scheduler:
    <<: *nextterm
    command: airflow scheduler --skip-serve-logs
    environment: *airflow
    depends_on:
      airflow-api: { condition: service_healthy }
      dask-worker: { condition: service_healthy }
      mlflow: { condition: service_healthy }
    healthcheck:
      <<: *patience
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob]

  # For `docker compose run --rm cli status`, with the destinations that the DAGs use.
  cli:
    <<: *nextterm
    profiles: [cli]
    restart: "no"
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
      NEXTTERM_PUBLISH_SQL: postgresql://nextterm:${POSTGRES_PASSWORD:?}@postgres:5432/nextterm
      NEXTTERM_SOURCE: ${NEXTTERM_SOURCE:?}
    entrypoint: [nextterm, --config, /etc/nextterm.yaml]
    command: [status]

volumes:
  data:
  postgres:
