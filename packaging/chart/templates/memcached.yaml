{{- $name := include "ketamux.name" . }}
{{- $domain := include "ketamux.domain" . }}
{{- $values := .Values.memcached }}
{{- $memory := dict "memory" (printf "%dMi" (add (div (mul $values.memoryMiB 5) 4) 64)) }}
{{- $resources := mergeOverwrite (dict "requests" $memory "limits" (deepCopy $memory)) $values.resources }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "ketamux.metadata" (list . "-steward" "memcached") | nindent 2 }}
data:
  steward: | {{- .Files.Get "files/steward" | nindent 4 }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "ketamux.metadata" (list . "-steward" "memcached") | nindent 2 }}
---
{{- /* By the StatefulSet's size, a steward tells a restart from a scale-down. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "ketamux.metadata" (list . "-steward" "memcached") | nindent 2 }}
rules:
  - {apiGroups: [apps], resources: [statefulsets/scale], resourceNames: [{{ $name }}-memcached], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "ketamux.metadata" (list . "-steward" "memcached") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-steward}
subjects: [{kind: ServiceAccount, name: {{ $name }}-steward, namespace: {{ quote .Release.Namespace }}}]
---
{{- /* A pod is listed from its start to its end, for it is filled before it is ready, and drained afterwards. */}}
apiVersion: v1
kind: Service
metadata: {{- include "ketamux.metadata" (list . "-memcached" "memcached") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "ketamux.selector" (list . "memcached") | nindent 4 }}
  ports: [{name: memcache, port: 11211}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "ketamux.metadata" (list . "-memcached" "memcached") | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "ketamux.selector" (list . "memcached") | nindent 6 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "ketamux.metadata" (list . "-memcached" "memcached") | nindent 2 }}
spec:
  serviceName: {{ $name }}-memcached
  replicas: {{ int $values.count }}
  podManagementPolicy: OrderedReady
  selector:
    matchLabels: {{- include "ketamux.selector" (list . "memcached") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "ketamux.selector" (list . "memcached") | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations:
        {{- range $key, $value := . }}
        {{ quote $key }}: {{ quote $value }}
        {{- end }}
      {{- end }}
    spec:
      {{- include "ketamux.podSpec" (list . "memcached") | nindent 6 }}
      serviceAccountName: {{ $name }}-steward
      automountServiceAccountToken: false    # only the steward gets it
      terminationGracePeriodSeconds: {{ int $values.drainSeconds }}
      initContainers:
        {{- /* As a sidecar it starts before the steward, and stops after it. */}}
        - name: memcached
          restartPolicy: Always
          image: {{ quote $values.image }}
          command:
            - memcached
            - --listen=0.0.0.0
            - --memory-limit={{ int $values.memoryMiB }}
            - --conn-limit={{ int $values.connections }}
            {{- range $values.extraArgs }}
            - {{ ternary (int64 .) . (kindIs "float64" .) | quote }}
            {{- end }}
          ports: [{name: memcache, containerPort: 11211}]
          startupProbe: {tcpSocket: {port: 11211}, periodSeconds: 1, failureThreshold: 60}
          livenessProbe: {tcpSocket: {port: 11211}, timeoutSeconds: 5}
          resources: {{- toYaml $resources | nindent 12 }}
          securityContext: {{- include "ketamux.securityContext" 11211 | nindent 12 }}
      containers:
        - name: steward
          image: {{ .Values.steward.image | default (include "ketamux.image" .) | quote }}
          command:
            - bash
            - /etc/steward/steward
            - $(POD).{{ $name }}-memcached.{{ $domain }}:11211
            - /run/steward/ready
            - --admin={{ $name }}-admin.{{ $domain }}:11280
            - --token-file=/etc/ketamux-admin/token
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          readinessProbe: {exec: {command: [test, -e, /run/steward/ready]}, periodSeconds: 2, timeoutSeconds: 5}
          resources: {{- toYaml .Values.steward.resources | nindent 12 }}
          securityContext: {{- include "ketamux.securityContext" 65532 | nindent 12 }}
          volumeMounts:
            - {name: steward, mountPath: /etc/steward}
            - {name: token, mountPath: /etc/ketamux-admin}
            - {name: run, mountPath: /run/steward}
            - {name: account, mountPath: /run/secrets/steward}
      volumes:
        - {name: steward, configMap: {name: {{ $name }}-steward}}
        - {name: token, secret: {secretName: {{ include "ketamux.tokenSecret" . | quote }}}}
        - {name: run, emptyDir: {}}
        - name: account
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
              - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
