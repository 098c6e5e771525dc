# BACKORDER_TOKEN=... GRAFANA_PASSWORD=... PROVIDER=host:port docker compose up --build
name: backorder

services:
  backorder:
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    environment:
      BACKORDER_TOKEN: ${BACKORDER_TOKEN:?choose a token for the API and the console}
      PROVIDER: ${PROVIDER:-host.docker.internal:20881}
    extra_hosts: ["host.docker.internal:host-gateway"]
    ports: ["127.0.0.1:20880:20880", "127.0.0.1:9880:9880"]
    volumes:
      - ./backorder.yaml:/etc/backorder/backorder.yaml:ro
      - memo:/etc/backorder/data
    read_only: true
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      redis: {condition: service_healthy}

  redis:
    image: redis:7.4
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --save, ""]
    volumes: ["ledger:/data"]
    restart: unless-stopped
    healthcheck: {test: [CMD, redis-cli, ping], interval: 2s, retries: 30}

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus-rules.yaml:/etc/prometheus/rules.yaml:ro
      - series:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana's admin}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/backorder.yaml:ro
      - ../grafana-dashboard.json:/etc/grafana/dashboards/backorder.json:ro
    restart: unless-stopped

volumes:
  ledger:
  memo:
  series:
