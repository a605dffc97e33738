# Airflow on the Celery executor, and MLflow. `make cluster` writes the secrets to docker/.env and starts it.

x-image: &image
  image: occ-lab:local
  pull_policy: never
  init: true
  restart: unless-stopped

x-database: &database # read by the drivers, so that no URI holds the password
  PGHOST: postgres
  PGPORT: "5432"
  PGUSER: occ
  PGPASSWORD: ${OCC_POSTGRES_PASSWORD:?run make cluster}

x-store-login: &store-login
  AWS_ACCESS_KEY_ID: ${OCC_STORE_KEY:-occ-store}
  AWS_SECRET_ACCESS_KEY: ${OCC_STORE_SECRET:?run make cluster}

x-checks: &checks
  interval: 30s
  timeout: 30s
  retries: 5
  start_period: 120s

x-airflow: &airflow
  <<: *image
  env_file:
    - ../occ/services/airflow.env
  environment:
    <<: [*database, *store-login]
    AIRFLOW_HOME: /var/lib/airflow
    AIRFLOW__CORE__DAGS_FOLDER: /opt/occ/dags
    AIRFLOW__CORE__EXECUTOR: CeleryExecutor
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__HOSTNAME_CALLABLE: airflow.utils.net.get_host_ip_address
    AIRFLOW__CORE__PARALLELISM: ${OCC_SLOTS:-128}
    AIRFLOW__CORE__MAX_ACTIVE_TASKS_PER_DAG: ${OCC_SLOTS:-128}
    AIRFLOW__CORE__DEFAULT_POOL_TASK_SLOT_COUNT: ${OCC_SLOTS:-128}
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /var/lib/airflow/login.json
    AIRFLOW__CORE__FERNET_KEY: ${OCC_FERNET_KEY:?run make cluster}
    AIRFLOW__API__HOST: 0.0.0.0
    AIRFLOW__API__PORT: "8080"
    AIRFLOW__API__BASE_URL: http://127.0.0.1:${OCC_AIRFLOW_PORT:-8080}
    AIRFLOW__API__SECRET_KEY: ${OCC_SESSION_KEY:?run make cluster}
    AIRFLOW__API_AUTH__JWT_SECRET: ${OCC_JWT_SECRET:?run make cluster}
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg:///airflow
    AIRFLOW__LOGGING__BASE_LOG_FOLDER: /var/lib/occ/task-logs
    AIRFLOW__CELERY__BROKER_URL: redis://:${OCC_REDIS_PASSWORD:?run make cluster}@redis:6379/0
    AIRFLOW__CELERY__WORKER_CONCURRENCY: ${OCC_WORKER_CORES:-2}
    # A week. Redis hands a task to a second worker after this long, so it must exceed the longest shard.
    AIRFLOW__CELERY_BROKER_TRANSPORT_OPTIONS__VISIBILITY_TIMEOUT: "604800"
    MLFLOW_TRACKING_URI: http://mlflow:5000
    MLFLOW_TRACKING_USERNAME: admin
    MLFLOW_TRACKING_PASSWORD: ${OCC_ADMIN_PASSWORD:?run make cluster}
    AWS_ENDPOINT_URL: ${OCC_STORE_ENDPOINT:-http://seaweedfs:8333}
    AWS_REGION: ${OCC_STORE_REGION:-us-east-1}
    OCC_HOME: /var/lib/occ
    OCC_STORE: ${OCC_STORE:-}
    OCC_MLFLOW_UI: http://127.0.0.1:${OCC_MLFLOW_PORT:-5000}
    OCC_NIGHTLY_STUDY: ${OCC_NIGHTLY_STUDY:-}
    OCC_NIGHTLY_SCHEDULE: ${OCC_NIGHTLY_SCHEDULE:-}
    OCC_NIGHTLY_NOTIFIERS: ${OCC_NIGHTLY_NOTIFIERS:-}
    OCC_WATCH_SCHEDULE: ${OCC_WATCH_SCHEDULE:-}
    OCC_WATCH_NOTIFIERS: ${OCC_WATCH_NOTIFIERS:-}
    OCC_TRACK_ROWS: ${OCC_TRACK_ROWS:-}
  volumes:
    - store:/var/lib/occ

x-after-api: &after-api
  api-server:
    condition: service_healthy
  redis:
    condition: service_healthy

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: occ
      POSTGRES_PASSWORD: ${OCC_POSTGRES_PASSWORD:?run make cluster}
    volumes:
      - database:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *checks
      interval: 5s
      test: pg_isready --host 127.0.0.1 --port 5432 --username occ

  redis:
    image: redis:7.2
    restart: unless-stopped
    init: true
    user: redis
    environment:
      REDISCLI_AUTH: ${OCC_REDIS_PASSWORD:?run make cluster}
    command: # the password goes to standard input, since anyone can read a command line
      - sh
      - -c
      - |
        exec redis-server - --bind 0.0.0.0 --port 6379 <<END
        requirepass $$REDISCLI_AUTH
        END
    healthcheck:
      <<: *checks
      interval: 5s
      test: redis-cli -p 6379 ping | grep PONG

  seaweedfs: # an option: put COMPOSE_PROFILES=store and OCC_STORE=s3://occ in docker/.env
    image: chrislusf/seaweedfs:4.18
    profiles: [store]
    restart: unless-stopped
    init: true
    environment: *store-login
    entrypoint: [env]
    command: # only S3 asks for a login, so its other servers stay on the container's loopback
      - sh
      - -c
      - |
        until echo s3.bucket.create -name occ | weed shell -master 127.0.0.1:9333.19333 2>&1 | grep created
        do sleep 1; done &
        exec weed server -dir /var/lib/objects -ip 127.0.0.1 -s3 -s3.ip.bind 0.0.0.0 \
          -s3.port 8333 -s3.port.grpc 18333 -s3.port.iceberg 0 -filer.port 8888 -filer.port.grpc 18888 \
          -master.port 9333 -master.port.grpc 19333 -master.telemetry=false -master.volumeSizeLimitMB 256 \
          -master.peers none -volume.port 9340 -volume.port.grpc 19340 -volume.max 0
    volumes:
      - objects:/var/lib/objects
    ports:
      - 127.0.0.1:8333:8333
    healthcheck:
      <<: *checks
      interval: 5s
      test: echo s3.bucket.list | weed shell -master 127.0.0.1:9333.19333 | grep -w occ

  mlflow:
    <<: *image
    build: # once, for all services
      context: ..
      dockerfile: docker/Dockerfile
      args:
        EXTRAS: ${OCC_EXTRAS:-cluster,text}
        TORCH_INDEX: ${OCC_TORCH_INDEX:-https://download.pytorch.org/whl/cpu}
    command: [mlflow, server, --app-name, basic-auth]
    env_file:
      - ../mlflow/server.env
    environment:
      <<: *database
      MLFLOW_HOST: 0.0.0.0
      MLFLOW_PORT: "5000"
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,localhost:*,127.0.0.1:*
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg:///mlflow
      MLFLOW_ARTIFACTS_DESTINATION: /var/lib/artifacts
      MLFLOW_AUTH_CONFIG_PATH: /opt/occ/mlflow/auth.ini
      MLFLOW_AUTH_ADMIN_PASSWORD: ${OCC_ADMIN_PASSWORD:?run make cluster}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${OCC_SESSION_KEY:?run make cluster}
    volumes:
      - artifacts:/var/lib/artifacts
    ports:
      - 127.0.0.1:${OCC_MLFLOW_PORT:-5000}:5000
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck:
      <<: *checks
      test: python -c "import urllib.request as u; u.urlopen('http://127.0.0.1:5000/health')"

  api-server:
    <<: *airflow
    command:
      - sh
      - -ec
      - |
        (umask 077; echo "{\"admin\": \"$$MLFLOW_TRACKING_PASSWORD\"}" > /var/lib/airflow/login.json)
        airflow db migrate
        exec airflow api-server
    ports:
      - 127.0.0.1:${OCC_AIRFLOW_PORT:-8080}:8080
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck:
      <<: *checks
      test: python -c "import urllib.request as u; u.urlopen('http://127.0.0.1:8080/api/v2/monitor/health')"

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    depends_on: *after-api
    healthcheck:
      <<: *checks
      test: airflow jobs check --job-type DagProcessorJob --local

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    depends_on: *after-api
    healthcheck:
      <<: *checks
      test: airflow jobs check --job-type SchedulerJob --local

  worker:
    <<: *airflow
    command: [airflow, celery, worker]
    deploy:
      replicas: ${OCC_WORKERS:-2}
    depends_on: *after-api
    healthcheck:
      <<: *checks
      test: >-
        celery --app airflow.providers.celery.executors.celery_executor.app
        inspect ping --timeout 10 --destination "celery@$$(hostname)"

volumes:
  database:
  artifacts:
  objects:
  store:
