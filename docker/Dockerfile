# One image for Airflow's components, the workers and MLflow. Build it from the project's root.
FROM python:3.11-slim

# Without `deep`, the image is several GB smaller and lacks the network detectors.
ARG EXTRAS=cluster,deep
COPY . /opt/occ
RUN pip install --no-cache-dir --constraint /opt/occ/pins.txt --editable "/opt/occ[${EXTRAS}]" \
    && useradd --create-home --uid 1000 occ \
    && install --directory --owner occ --group occ /var/lib/occ /var/lib/artifacts \
    && install --directory --owner occ --group occ --mode 700 /var/lib/airflow

ENV NUMBA_CACHE_DIR=/var/lib/airflow/numba
USER occ
WORKDIR /home/occ
