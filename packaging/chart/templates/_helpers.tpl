{{/* The release's name starts every object's, and names the fleet. */}}
{{- define "ketamux.name" -}}
{{- if not (regexMatch "^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$" .Release.Name) -}}
{{- fail "the release's name must be up to 40 lower-case letters, digits and hyphens, and start with a letter" -}}
{{- end -}}
{{- .Release.Name -}}
{{- end }}

{{- define "ketamux.image" -}}
{{- $hint := "set image.repository to where you have pushed the image of packaging/Dockerfile" -}}
{{- required $hint .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion | toString -}}
{{- end }}

{{- define "ketamux.domain" -}}
{{- .Release.Namespace }}.svc.{{ .Values.clusterDomain -}}
{{- end }}

{{- define "ketamux.tokenSecret" -}}
{{- .Values.adminTokenSecret | default (print (include "ketamux.name" .) "-admin") -}}
{{- end }}

{{/* Takes a list of the context and a component. It has no version, so that a new chart alone restarts no pod. */}}
{{- define "ketamux.selector" -}}
app.kubernetes.io/name: ketamux
app.kubernetes.io/instance: {{ include "ketamux.name" (first .) | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes a list of the context, what follows the release's name, and a component. */}}
{{- define "ketamux.metadata" -}}
{{- $ := first . -}}
name: {{ print (include "ketamux.name" $) (index . 1) | quote }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "ketamux.selector" (list $ (last .)) | nindent 2 }}
  app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
{{- end }}

{{/* The fields that both kinds of pod have. Takes a list of the context and a component. */}}
{{- define "ketamux.podSpec" -}}
{{- $ := first . -}}
{{- $labels := include "ketamux.selector" . | fromYaml -}}
{{- $spread := list -}}
{{- range $.Values.spreadOver -}}
{{- $rule := dict "topologyKey" . "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" -}}
{{- $spread = append $spread (set $rule "labelSelector" (dict "matchLabels" $labels)) -}}
{{- end -}}
{{- $spec := dict "enableServiceLinks" false "topologySpreadConstraints" $spread -}}
{{- $_ := set $spec "imagePullSecrets" $.Values.imagePullSecrets -}}
{{- mergeOverwrite $spec (index $.Values (last .)).podSpec | toYaml -}}
{{- end }}

{{/* Takes the user's number. */}}
{{- define "ketamux.securityContext" -}}
runAsNonRoot: true
runAsUser: {{ . }}
runAsGroup: {{ . }}
readOnlyRootFilesystem: true
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* Adds the keys that the chart owns to a config. Takes a list of the context and that config. */}}
{{- define "ketamux.withOwnKeys" -}}
{{- $ := first . -}}
{{- range list "backends" "state_dir" "admin" "admin_tls" "admin_token_file" -}}
{{- if or (hasKey $.Values.config .) (hasKey $.Values.sidecar.config .) -}}
{{- fail (printf "the chart sets '%s' itself; take it out of config" .) -}}
{{- end -}}
{{- end -}}
{{- $records := printf "_memcache._tcp.%s-memcached.%s." (include "ketamux.name" $) (include "ketamux.domain" $) -}}
{{- $own := dict "admin" "0.0.0.0:11280" "state_dir" "/var/lib/ketamux" -}}
{{- $_ := set $own "backends" (list (dict "discover" "srv" "address" $records)) -}}
{{- mergeOverwrite (last .) $own | toYaml -}}
{{- end }}

{{- define "ketamux.tierConfig" -}}
{{- $config := set (deepCopy .Values.config) "admin_token_file" "/etc/ketamux-admin/token" -}}
{{- if .Values.fleet -}}
{{- $own := dict "kubernetes" true "name" (include "ketamux.name" .) -}}
{{- $_ := set $config "fleet" (mergeOverwrite ($config.fleet | default dict) $own) -}}
{{- end -}}
{{- include "ketamux.withOwnKeys" (list . $config) -}}
{{- end }}

{{- define "ketamux.sidecarConfig" -}}
{{- $shared := omit .Values.config "listen" "tls" "users_file" "access" "fleet" "threads" "limits" "shutdown_delay" -}}
{{- include "ketamux.withOwnKeys" (list . (mergeOverwrite (deepCopy $shared) .Values.sidecar.config)) -}}
{{- end }}
