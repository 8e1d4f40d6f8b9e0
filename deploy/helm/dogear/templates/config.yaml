apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "dogear.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dogear.labels" . | nindent 4 }}
data:
  dogear.toml: {{ include "dogear.config" . | quote }}
