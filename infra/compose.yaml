# Ebbtide on one host. Put POSTGRES_PASSWORD, QDRANT_API_KEY and VALKEY_PASSWORD (letters and digits) in
# infra/.env, then: docker compose -f infra/compose.yaml up --build --detach
name: ebbtide

x-ebbtide: &ebbtide
  image: ebbtide
  pull_policy: never
  restart: unless-stopped
  environment:
    EBBTIDE_POSTGRES_URL: postgresql://ebbtide:${POSTGRES_PASSWORD:?}@postgres/ebbtide
    EBBTIDE_QDRANT_URL: http://qdrant:6333
    EBBTIDE_QDRANT_API_KEY: ${QDRANT_API_KEY:?}
    EBBTIDE_CACHE_URL: valkey://:${VALKEY_PASSWORD:?}@valkey:6379/0
    EBBTIDE_TEMPORAL_URL: temporal:7233
    EBBTIDE_TEMPORAL_UI_URL: http://127.0.0.1:8233
    EBBTIDE_HEALTH_ADDRESS: 0.0.0.0:9464
  volumes:
    # The erasure ledger. Never restore this volume together with Postgres's.
    - ledger:/var/lib/ebbtide

x-after-migration: &after-migration
  migrate:
    condition: service_completed_successfully
  temporal:
    condition: service_healthy
  qdrant:
    condition: service_started
  valkey:
    condition: service_started

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    # Recycled WAL segments and logged errors would both keep erased text.
    command: >-
      postgres -c wal_recycle=off -c log_error_verbosity=terse -c log_min_error_statement=panic
      -c log_parameter_max_length=0 -c max_connections=200
    environment:
      POSTGRES_USER: ebbtide
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, ebbtide]
      interval: 2s
      retries: 30

  qdrant:
    image: qdrant/qdrant:v1.21.0
    restart: unless-stopped
    environment:
      QDRANT__SERVICE__API_KEY: ${QDRANT_API_KEY:?}
      QDRANT__TELEMETRY_DISABLED: "true"
    volumes:
      - qdrant:/qdrant/storage

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    # Postgres holds every entry, so Valkey needs no files, and then has none to scrub.
    command:
      [valkey-server, --save, "", --appendonly, "no", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru,
       --requirepass, "${VALKEY_PASSWORD:?}"]

  temporal:
    image: temporalio/auto-setup:1.29.1
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: ebbtide
      POSTGRES_PWD: ${POSTGRES_PASSWORD:?}
      TEMPORAL_VERSION_CHECK_DISABLED: "1"
    healthcheck:
      test: [CMD, temporal, operator, namespace, describe, --namespace, default, --address, "temporal:7233"]
      interval: 5s
      retries: 36

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on: [temporal]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NOTIFY_ON_NEW_VERSION: "false"
      TEMPORAL_CSRF_COOKIE_INSECURE: "true"
    ports:
      - 127.0.0.1:8233:8080

  migrate:
    <<: *ebbtide
    # The others use this image. Services that build one tag at once can fail with "already exists".
    build:
      context: ..
      dockerfile: infra/Dockerfile
      args: [EBBTIDE_EMBEDDER]
    restart: "no"
    command: [migrate]
    depends_on:
      postgres:
        condition: service_healthy

  worker:
    <<: *ebbtide
    command: [worker]
    depends_on: *after-migration
    stop_grace_period: 30s
    deploy:
      replicas: 2
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
      start_period: 60s

  api:
    <<: *ebbtide
    command: [serve, --host, 0.0.0.0, --allow-host, api]
    depends_on: *after-migration
    ports:
      - 127.0.0.1:8420:8420

volumes:
  ledger:
  postgres:
  qdrant:
