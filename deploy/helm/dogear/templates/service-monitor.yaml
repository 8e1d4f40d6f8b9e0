{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "dogear.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dogear.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "dogear.selector" . | nindent 6 }}
      app.kubernetes.io/component: http
  endpoints:
    - port: http
      path: /metrics
      scheme: {{ empty .Values.http.tlsSecret | ternary "http" "https" }}
      interval: {{ .Values.serviceMonitor.interval }}
      authorization:
        credentials:
          name: {{ quote .Values.secret }}
          key: metrics-token
      {{- with .Values.serviceMonitor.tlsConfig }}
      tlsConfig:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      relabelings:
        - action: replace
          targetLabel: job
          replacement: {{ include "dogear.job" . }}
{{- end }}
