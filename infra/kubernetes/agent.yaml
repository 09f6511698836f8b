# Your agent, with a worker beside it. Every replica's worker serves the whole installation.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: agent
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # Safe to run in every pod at once: migrations take a lock.
        - name: migrate
          image: ebbtide
          args: [migrate]
          envFrom: &settings
            - configMapRef:
                name: ebbtide
            - secretRef:
                name: ebbtide
          securityContext: &restricted
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
      containers:
        - name: agent
          image: your-agent
          envFrom: *settings
          securityContext: *restricted
          volumeMounts: &ledger
            - name: ledger
              mountPath: /ledger
        - name: worker
          image: ebbtide
          args: [worker]
          envFrom: *settings
          env:
            - name: EBBTIDE_HEALTH_ADDRESS
              value: 0.0.0.0:9464
          securityContext: *restricted
          volumeMounts: *ledger
          ports:
            - name: metrics
              containerPort: 9464
          resources:
            requests:
              cpu: 500m
              memory: 1200Mi
            limits:
              memory: 1600Mi
          startupProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 2
            failureThreshold: 90
          # No readiness probe: a worker that has lost Postgres should not take its agent out of service.
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
      volumes:
        - name: ledger
          persistentVolumeClaim:
            claimName: ebbtide-ledger
