# One image for every service but PostgreSQL, so that Airflow and the Dask workers run the same code.
FROM python:3.14 AS gensim
COPY tools /src/tools
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheels /src/tools/gensim

FROM python:3.14-slim

RUN apt-get update \
    && apt-get install -y --no-install-recommends curl libgomp1 \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /src
COPY requirements.txt ./
COPY --from=gensim /wheels /wheels
# The default build of torch brings several GB of CUDA. Name PyTorch's CPU index here to do without.
ARG TORCH_INDEX=""
RUN pip install --no-cache-dir --no-deps ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} \
        "$(grep -o '^torch==[^ ]*' requirements.txt)" \
    && grep == requirements.txt >pins.txt \
    && pip install --no-cache-dir -r pins.txt /wheels/*.whl
COPY pyproject.toml README.md ./
COPY pipeline pipeline
COPY dags dags
COPY plugins plugins
COPY tools tools
RUN pip install --no-cache-dir --no-deps . \
    && useradd --uid 10001 --create-home nextterm \
    && install -d -o nextterm -g nextterm -m 770 /data

USER nextterm
WORKDIR /data
ENV MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI="" NUMBA_CACHE_DIR=/data/.cache/numba
CMD ["nextterm", "--help"]
