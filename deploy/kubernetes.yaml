# Three nodes with TLS on every port. They need the secret quorlog-certs: see docs/install.md.
apiVersion: v1
kind: Service
metadata:
  name: quorlog
  labels: {app.kubernetes.io/name: quorlog}
spec:
  clusterIP: None
  # A node cannot become ready until its peers have reached it.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: quorlog}
  ports:
    - {name: kafka, port: 9092}
    - {name: http, port: 9644}
    - {name: peer, port: 9701}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: quorlog
  labels: {app.kubernetes.io/name: quorlog}
spec:
  # When every node is ready, any one may stop.
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: quorlog}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: quorlog
  labels: {app.kubernetes.io/name: quorlog}
spec:
  serviceName: quorlog
  replicas: 3
  # Founding the cluster needs all three at once.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: quorlog}
  template:
    metadata:
      labels: {app.kubernetes.io/name: quorlog}
    spec:
      # A node stops within seconds, unless --keep-majority holds it. This gives you a week to bring back what is down.
      terminationGracePeriodSeconds: 604800
      # Another service's variables, which could begin with QUORLOG_, must not be taken for flags.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          # Two nodes on one host would be a majority that fails as one.
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: quorlog}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: quorlog}
      containers:
        - name: quorlog
          image: quorlog:0.1.0
          args:
            - serve
            - --id-from-hostname
            # The founders. Pods that are added later join through them, so this does not follow replicas.
            - --peers=1=quorlog-0.$(DOMAIN):9701,2=quorlog-1.$(DOMAIN):9701,3=quorlog-2.$(DOMAIN):9701
            # The pod's own name may not resolve yet, so it listens on every address.
            - --peer-listen=:9701
            - --peer-advertise=$(POD).$(DOMAIN):9701
            # A rolling update heeds no disruption budget, and deletes a pod even while another is down.
            - --keep-majority
            # An eighth below the limit, which also counts the kernel's socket buffers.
            - --memory=1792MiB
          env:
            # A variable, so that the commands that kubectl exec runs have it too.
            - name: QUORLOG_CERTS
              value: /etc/quorlog/certs
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: DOMAIN
              value: quorlog.$(NAMESPACE).svc
          ports:
            - {name: kafka, containerPort: 9092}
            - {name: http, containerPort: 9644}
            - {name: peer, containerPort: 9701}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          # A node answers no probe until it has opened its files.
          startupProbe:
            httpGet: {scheme: HTTPS, port: http, path: /healthz}
            periodSeconds: 2
            timeoutSeconds: 6
            failureThreshold: 300
            terminationGracePeriodSeconds: 30
          livenessProbe:
            httpGet: {scheme: HTTPS, port: http, path: /healthz}
            periodSeconds: 10
            timeoutSeconds: 6
            failureThreshold: 6
            # A node that is stuck must not be given the week.
            terminationGracePeriodSeconds: 30
          readinessProbe:
            httpGet: {scheme: HTTPS, port: http, path: /readyz}
            periodSeconds: 2
            timeoutSeconds: 6
            failureThreshold: 1
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/quorlog}
            - {name: certs, mountPath: /etc/quorlog/certs, readOnly: true}
      volumes:
        - name: certs
          secret:
            secretName: quorlog-certs
            defaultMode: 288 # 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
