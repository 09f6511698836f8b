apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - settings.yaml
  - agent.yaml
images:
  - name: ebbtide
    newName: registry.example.com/ebbtide
    newTag: 0.1.0
  - name: your-agent
    newName: registry.example.com/your-agent
    newTag: 1.0.0
