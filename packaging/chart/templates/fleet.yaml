{{- if .Values.fleet }}
{{- $name := include "ketamux.name" . }}
{{- /* The members keep their view here. The chart makes it, since a right to create cannot be limited to one name. */}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: ketamux-{{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {ketamux-fleet: {{ quote $name }}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "ketamux.metadata" (list . "" "proxy") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "ketamux.metadata" (list . "" "proxy") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [ketamux-{{ $name }}], verbs: [get, watch, update]}
  {{- /* The Leases' names are random, so this covers all in the namespace. */}}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch, list, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "ketamux.metadata" (list . "" "proxy") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects: [{kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote .Release.Namespace }}}]
{{- end }}
