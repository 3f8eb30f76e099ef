{{- if .Values.networkPolicy }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "ketamux.metadata" (list . "-memcached" "memcached") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "ketamux.selector" (list . "memcached") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 11211}]
      from:
        - podSelector:
            matchLabels: {{- include "ketamux.selector" (list . "proxy") | nindent 14 }}
        {{- range .Values.sidecar.namespaces }}
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote . }}}}
          podSelector: {matchLabels: {ketamux-sidecar: {{ include "ketamux.name" $ | quote }}}}
        {{- end }}
{{- end }}
