global: {scrape_interval: 15s}
rule_files: [rules.yaml]
scrape_configs:
  - job_name: backorder
    static_configs: [{targets: ["backorder:9880"]}]
