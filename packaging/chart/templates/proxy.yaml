{{- $name := include "ketamux.name" . }}
{{- $config := include "ketamux.tierConfig" . | fromYaml }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "ketamux.metadata" (list . "-config" "proxy") | nindent 2 }}
data:
  ketamux.yml: | {{- include "ketamux.tierConfig" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "ketamux.metadata" (list . "" "proxy") | nindent 2 }}
spec:
  selector: {{- include "ketamux.selector" (list . "proxy") | nindent 4 }}
  ports:
    {{- range $port, $number := .Values.proxy.ports }}
    - {name: {{ quote $port }}, port: {{ int $number }}}
    {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "ketamux.metadata" (list . "" "proxy") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "ketamux.selector" (list . "proxy") | nindent 6 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "ketamux.metadata" (list . "" "proxy") | nindent 2 }}
spec:
  replicas: {{ int .Values.proxy.count }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "ketamux.selector" (list . "proxy") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "ketamux.selector" (list . "proxy") | nindent 8 }}
      annotations:
        {{- /* A reload refuses a change of these keys, and takes that of any other. */}}
        {{- $fixed := list $config.threads $config.fleet ($config.dns | default dict).servers $config.watch_config }}
        checksum/restart: {{ ternary $config $fixed (not $config.watch_config) | toJson | sha256sum | quote }}
        {{- range $key, $value := .Values.proxy.podAnnotations }}
        {{ quote $key }}: {{ quote $value }}
        {{- end }}
    spec:
      {{- include "ketamux.podSpec" (list . "proxy") | nindent 6 }}
      {{- if .Values.fleet }}
      serviceAccountName: {{ quote $name }}
      {{- end }}
      automountServiceAccountToken: {{ .Values.fleet }}
      containers:
        - name: ketamux
          image: {{ include "ketamux.image" . | quote }}
          command: [ketamux, -c, /etc/ketamux/ketamux.yml]
          ports:
            - {name: admin, containerPort: 11280}
            {{- range $port, $number := .Values.proxy.ports }}
            - {name: {{ quote $port }}, containerPort: {{ int $number }}}
            {{- end }}
          startupProbe: {httpGet: {path: /healthz, port: admin}, periodSeconds: 1, failureThreshold: 60}
          readinessProbe: {httpGet: {path: /readyz, port: admin}, periodSeconds: 2}
          livenessProbe: {httpGet: {path: /healthz, port: admin}, timeoutSeconds: 5}
          resources: {{- toYaml .Values.proxy.resources | nindent 12 }}
          securityContext: {{- include "ketamux.securityContext" 65532 | nindent 12 }}
          volumeMounts:
            {{- /* With no subPath, which Kubernetes never updates. */}}
            - {name: config, mountPath: /etc/ketamux}
            - {name: token, mountPath: /etc/ketamux-admin}
            - {name: state, mountPath: /var/lib/ketamux}
            - {name: tmp, mountPath: /tmp}
            {{- range $index, $secret := .Values.proxy.secrets }}
            - {name: secret-{{ $index }}, mountPath: {{ print "/etc/ketamux-secrets/" $secret | quote }}}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}-config}}
        - {name: token, secret: {secretName: {{ include "ketamux.tokenSecret" . | quote }}}}
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- range $index, $secret := .Values.proxy.secrets }}
        - {name: secret-{{ $index }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
