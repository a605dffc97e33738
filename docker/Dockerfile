# One image for Airflow's components, the workers and MLflow. Build it from the project's root.
FROM python:3.11-slim

# Without `text`, the image lacks torch, two of the text paper's detectors and sentence encoders.
ARG EXTRAS=cluster,text
# PyPI's own torch brings several GB of CUDA.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY . /opt/occ
RUN case "$EXTRAS" in *all*|*deep*|*text*) \
        pip install --no-cache-dir --no-deps --constraint /opt/occ/pins.txt --index-url "$TORCH_INDEX" torch;; esac \
    && pip install --no-cache-dir --constraint /opt/occ/pins.txt --editable "/opt/occ[${EXTRAS}]" \
    && useradd --create-home --uid 1000 occ \
    && install --directory --owner occ --group occ /var/lib/occ /var/lib/occ/files /var/lib/occ/specs /var/lib/artifacts \
    && install --directory --owner occ --group occ --mode 700 /var/lib/airflow

ENV NUMBA_CACHE_DIR=/var/lib/airflow/numba
USER occ
WORKDIR /home/occ
