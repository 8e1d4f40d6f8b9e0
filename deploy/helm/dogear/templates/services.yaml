apiVersion: v1
kind: Service
metadata:
  name: {{ include "dogear.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dogear.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- range $key, $value := pick .Values.service "loadBalancerClass" "loadBalancerSourceRanges" }}
  {{- if $value }}
  {{- dict $key $value | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  selector:
    {{- include "dogear.selector" . | nindent 4 }}
  ports:
    {{- range $name, $port := include "dogear.clientPorts" . | fromYaml }}
    - name: {{ $name }}
      port: {{ int $port }}
    {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "dogear.name" . }}-http
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dogear.labels" . | nindent 4 }}
    app.kubernetes.io/component: http
spec:
  selector:
    {{- include "dogear.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ int .Values.http.port }}
      targetPort: http
