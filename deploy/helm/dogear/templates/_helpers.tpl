{{/* Short enough for the suffixes that other names add. */}}
{{- define "dogear.name" -}}
{{- contains "dogear" .Release.Name | ternary .Release.Name (printf "%s-dogear" .Release.Name) | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "dogear.selector" -}}
app.kubernetes.io/name: dogear
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "dogear.labels" -}}
{{ include "dogear.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Prometheus's job. The rules tell groups apart by it, so each release has its own. */}}
{{- define "dogear.job" -}}
dogear/{{ .Release.Namespace }}/{{ .Release.Name }}
{{- end }}

{{- define "dogear.advertise" -}}
{{ .Values.advertise | default (printf "%s.%s.svc" (include "dogear.name" .) .Release.Namespace) }}
{{- end }}

{{/* The ports that Kafka's clients use, by name. */}}
{{- define "dogear.clientPorts" -}}
bootstrap: {{ int .Values.port }}
{{- range .Values.brokerIds }}
broker-{{ int . }}: {{ add $.Values.port 1 . }}
{{- end }}
{{- end }}

{{- define "dogear.config" -}}
{{ .Values.config }}

[tokens.prometheus]
file = "secret/metrics-token"
role = "read"
{{- end }}

{{/* What the schema cannot say, or not in plain words. */}}
{{- define "dogear.check" -}}
{{- if eq (empty .Values.brokerIds) (empty .Values.advertiseBrokers) }}
{{- fail "set either brokerIds, for a port for each broker, or advertiseBrokers, for one port" }}
{{- end }}
{{- if and .Values.advertiseBrokers (not .Values.tlsSecret) }}
{{- fail "advertiseBrokers needs tlsSecret, since brokers are told apart by the name in the TLS handshake" }}
{{- end }}
{{- if and (ne .Values.service.type "ClusterIP") (not .Values.advertise) }}
{{- fail "a LoadBalancer needs advertise, the host by which clients reach it" }}
{{- end }}
{{- $taken := dict }}
{{- $own := dict "http.port" .Values.http.port "peerPort" .Values.peerPort }}
{{- range $name, $port := include "dogear.clientPorts" . | fromYaml | merge $own }}
{{- if gt (int $port) 65535 }}
{{- fail (printf "%s would need port %d: use advertiseBrokers" $name (int $port)) }}
{{- end }}
{{- $key := toString (int $port) }}
{{- if hasKey $taken $key }}
{{- fail (printf "%s and %s both need port %s" (get $taken $key) $name $key) }}
{{- end }}
{{- $_ := set $taken $key $name }}
{{- end }}
{{- end }}
