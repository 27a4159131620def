# Three nodes for development: docker compose --file deploy/compose.yaml up --build --wait
#
# Clients on this machine dial 127.0.0.1:9092 to 9094, and other containers node1:9092 to node3:9092.
# Nothing is encrypted and nobody logs in, so every port is published on loopback alone.
name: quorlog

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    QUORLOG_PEERS: 1=node1:9701,2=node2:9701,3=node3:9701
    QUORLOG_PEER_LISTEN: ":9701"
    QUORLOG_INSECURE: "true"
    # An eighth below mem_limit, which also counts the kernel's socket buffers and the health check.
    QUORLOG_MEMORY: 896MiB
  healthcheck:
    test: [CMD, quorlog, topic, list, --timeout=4s]
    interval: 5s
    timeout: 5s
    start_period: 1m
  restart: unless-stopped
  stop_grace_period: 30s
  mem_limit: 1g
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  node1:
    <<: *node
    command: [serve, --id=1, "--listener=host=:19092,advertise=127.0.0.1:9092"]
    ports: ["127.0.0.1:9092:19092", "127.0.0.1:9644:9644"]
    volumes: ["data1:/var/lib/quorlog"]
  node2:
    <<: *node
    command: [serve, --id=2, "--listener=host=:19092,advertise=127.0.0.1:9093"]
    ports: ["127.0.0.1:9093:19092", "127.0.0.1:9645:9644"]
    volumes: ["data2:/var/lib/quorlog"]
  node3:
    <<: *node
    command: [serve, --id=3, "--listener=host=:19092,advertise=127.0.0.1:9094"]
    ports: ["127.0.0.1:9094:19092", "127.0.0.1:9646:9644"]
    volumes: ["data3:/var/lib/quorlog"]

volumes:
  data1:
  data2:
  data3:
