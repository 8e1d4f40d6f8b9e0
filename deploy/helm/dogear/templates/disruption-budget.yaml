{{- if .Values.disruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "dogear.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dogear.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # Pods that wait for Kafka must not hold up a node's drain.
  selector:
    matchLabels:
      {{- include "dogear.selector" . | nindent 6 }}
{{- end }}
