apiVersion: 1
providers:
  - {name: backorder, type: file, options: {path: /etc/grafana/dashboards}}
