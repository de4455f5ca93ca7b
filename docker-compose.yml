# Neo4j, a Prefect server, the scheduled flow and the dashboard. See docs/operations.md.
name: hetvec

x-hetvec: &hetvec
  build: .
  init: true
  restart: unless-stopped
  environment: &hetvec-environment
    NEO4J_URI: bolt://neo4j:7687
    NEO4J_USERNAME: neo4j
    NEO4J_PASSWORD: ${NEO4J_PASSWORD:?set NEO4J_PASSWORD in .env}
  volumes:
    - runs:/data
    - type: bind
      source: ./hetvec.toml
      target: /pipeline/hetvec.toml
      read_only: true
      bind: { create_host_path: false }

x-flow: &flow
  <<: *hetvec
  command: [serve]
  environment:
    <<: *hetvec-environment
    PREFECT_API_URL: http://prefect:4200/api
    PREFECT_API_AUTH_STRING: &prefect-login hetvec:${PREFECT_PASSWORD:?set PREFECT_PASSWORD in .env}
  depends_on:
    neo4j: { condition: service_healthy }
    prefect: { condition: service_healthy }

services:
  neo4j:
    image: neo4j:2026.08.1-community
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD in .env}
      NEO4J_server_http_enabled: "false"
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_server_fleet__discovery_enabled: "false"
      NEO4J_dbms_fleet__manager_enabled: "false"
    ports: ["127.0.0.1:7687:7687"]
    volumes: ["neo4j:/data"]
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/7687"]
      interval: 5s
      retries: 60

  prefect:
    build: .
    restart: unless-stopped
    entrypoint: [prefect, server, start, --host, 0.0.0.0]
    environment:
      DO_NOT_TRACK: "1"
      PREFECT_HOME: /data
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      PREFECT_SERVER_API_AUTH_STRING: *prefect-login
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /data/ui
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/data"]
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/4200"]
      interval: 5s
      retries: 60

  flow: *flow

  # In place of `flow`: docker compose --profile gpu up --scale flow=0
  flow-gpu:
    <<: *flow
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

  dashboard:
    <<: *hetvec
    command: [ui, --host, 0.0.0.0, --port, "8501"]
    ports: ["127.0.0.1:8501:8501"]
    depends_on:
      neo4j: { condition: service_healthy }

volumes:
  neo4j:
  prefect:
  runs:
