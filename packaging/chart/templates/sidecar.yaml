{{- range .Values.sidecar.namespaces }}
---
apiVersion: v1
kind: ConfigMap
{{- $metadata := include "ketamux.metadata" (list $ "-sidecar" "sidecar") | fromYaml }}
metadata: {{- set $metadata "namespace" . | toYaml | nindent 2 }}
data:
  ketamux.yml: | {{- include "ketamux.sidecarConfig" $ | nindent 4 }}
{{- end }}
