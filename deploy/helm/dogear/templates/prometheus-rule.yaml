{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "dogear.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dogear.labels" . | nindent 4 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    {{- /* The file is a link to deploy/alerts.yml. */}}
    {{- (.Files.Get "files/alerts.yml" | fromYaml).groups | required "files/alerts.yml has no rules" | toYaml | nindent 4 }}
    {{- if .Values.serviceMonitor.enabled }}
    # A pod that is gone is no longer a target, so DogearDown does not fire for it.
    - name: dogear-kubernetes
      rules:
        - alert: DogearAbsent
          expr: absent(up{job="{{ include "dogear.job" . }}"})
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: Prometheus finds no pod of {{ include "dogear.name" . }} in {{ .Release.Namespace }}.
    {{- end }}
{{- end }}
