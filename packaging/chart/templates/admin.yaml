{{- /* It lists proxies that are not ready too, since an undrain may be what they wait for. */}}
apiVersion: v1
kind: Service
metadata: {{- include "ketamux.metadata" (list . "-admin" "proxy") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "ketamux.selector" (list . "proxy") | nindent 4 }}
  ports: [{name: admin, port: 11280}]
{{- if not .Values.adminTokenSecret }}
---
{{- $present := lookup "v1" "Secret" .Release.Namespace (include "ketamux.tokenSecret" .) }}
apiVersion: v1
kind: Secret
metadata: {{- include "ketamux.metadata" (list . "-admin" "proxy") | nindent 2 }}
data:
  token: {{ dig "data" "token" (randAlphaNum 40 | b64enc) $present | quote }}
{{- end }}
