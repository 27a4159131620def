# Each cluster is one job, whose name begins with quorlog.
#
# Every node reports the cluster as it sees it, and one that is cut off sees the worst. So the rules
# about the cluster go by the best view, and QuorlogNodeCutOff is for the node with another.
groups:
  - name: quorlog
    rules:
      - alert: QuorlogNodeDown
        expr: up{job=~"quorlog.*"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: Start the node, or replace it. 'quorlog explain' says what the others saw.

      - alert: QuorlogNodeCutOff
        expr: quorlog_controller_has_leader == 0 and on (job) max by (job) (quorlog_controller_has_leader) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} runs, and cannot reach the controller"
          description: Check the network between its peer port and the others'.

      - alert: QuorlogControllerHasNoLeader
        expr: max by (job) (quorlog_controller_has_leader) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The controller has no leader
          description: Topics, users and ACLs cannot be changed, and no node is replaced. Bring a majority of the nodes back.

      - alert: QuorlogPartitionsHaveNoLeader
        expr: min by (job) (quorlog_partitions_leaderless) > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Partitions with no leader: {{ $value }}"
          description: They can be neither written nor read. 'quorlog check' names them, and the nodes that they need.

      - alert: QuorlogPartitionsUnderReplicated
        expr: max by (job) (quorlog_partitions_under_replicated) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Partitions with too few replicas in sync: {{ $value }}"
          description: Stop no other node. 'quorlog check' names the one that is behind.

      - alert: QuorlogDataDamaged
        expr: quorlog_replicas_damaged > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Node {{ $labels.node }} has damaged replicas that it could not repair"
          description: Run 'quorlog check --deep'.

      - alert: QuorlogDataRepaired
        # A repair as the node starts comes before its first scrape, and so is no increase.
        expr: >
          increase(quorlog_repairs_total[1h]) > 0
          or (quorlog_repairs_total > 0 and on (job, instance) time() - process_start_time_seconds < 3600)
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} has repaired damaged data from other replicas"
          description: Its disk may be failing.

      - alert: QuorlogDiskFull
        expr: quorlog_disk_full == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Node {{ $labels.node }}'s disk is too full to take records"
          description: Lower a topic's retention, trim or delete one, or add a node.

      - alert: QuorlogDiskFilling
        expr: quorlog_disk_free_bytes / quorlog_disk_size_bytes < 0.25 and predict_linear(quorlog_disk_free_bytes[1h], 6 * 3600) < 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }}'s disk will be full within six hours"
          description: Lower a topic's retention, or add a node.

      - alert: QuorlogElectionsGoOn
        expr: sum by (job) (increase(quorlog_elections_won_total[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Leaders have kept changing for half an hour
          description: Unless nodes or topics are being added or restarted, run 'quorlog explain' for the cause.

      - alert: QuorlogProducesAreSlow
        expr: histogram_quantile(0.99, sum by (job, node, le) (rate(quorlog_request_duration_seconds_bucket{api="Produce"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One produce in a hundred takes over a second on node {{ $labels.node }}"
          description: A growing quorlog_disk_backlog_bytes points to a disk. Producers that are past a quota also wait.

      - alert: QuorlogConsumerFallsBehind
        expr: >
          sum by (job, group, topic) (quorlog_consumer_lag_records{group!=""}) > 10000
          and sum by (job, group, topic) (deriv(quorlog_consumer_lag_records[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} is {{ $value | humanize }} records behind on {{ $labels.topic }}, and losing ground"
          description: Add consumers, or find the one that is stuck with 'quorlog group describe'.

      - alert: QuorlogCertificateEndsSoon
        expr: quorlog_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }}'s certificate ends in {{ $value | humanizeDuration }}"
          description: Run 'quorlog certs --renew', and copy the files to the nodes.
