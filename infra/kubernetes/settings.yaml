# The servers are yours to run. Put their credentials in a Secret named ebbtide:
#   kubectl create secret generic ebbtide --from-literal=EBBTIDE_POSTGRES_URL=... \
#     --from-literal=EBBTIDE_QDRANT_API_KEY=... --from-literal=EBBTIDE_CACHE_URL=...
apiVersion: v1
kind: ConfigMap
metadata:
  name: ebbtide
data:
  EBBTIDE_ALLOW_LOCAL: "false"
  EBBTIDE_QDRANT_URL: http://qdrant:6333
  EBBTIDE_TEMPORAL_URL: temporal-frontend:7233
  # Or set EBBTIDE_LEDGER_URL to a bucket instead, and drop the volume: see docs/ledger.md.
  EBBTIDE_LEDGER_FILE: /ledger/ledger.jsonl
  EBBTIDE_NIGHTLY_CRON: 0 3 * * *
  EBBTIDE_TIMEZONE: UTC
---
# The erasure ledger, shared by every pod. Its storage class must support file locks, and it must
# not be rolled back when Postgres is.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ebbtide-ledger
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 5Gi
