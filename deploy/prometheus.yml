# Scrapes three nodes on this machine. docs/monitoring.md has the lines for a secured cluster.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # Give each cluster a job of its own, whose name begins with quorlog.
  - job_name: quorlog
    static_configs:
      - targets: ["127.0.0.1:9644", "127.0.0.1:9645", "127.0.0.1:9646"]
