{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "dogear.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dogear.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "dogear.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        {{- range include "dogear.clientPorts" . | fromYaml }}
        - port: {{ int . }}
        {{- end }}
      {{- with .Values.networkPolicy.clientsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    - ports:
        - port: http
      {{- with .Values.networkPolicy.httpFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    - ports:
        - port: peer
      from:
        - podSelector:
            matchLabels:
              {{- include "dogear.selector" . | nindent 14 }}
{{- end }}
