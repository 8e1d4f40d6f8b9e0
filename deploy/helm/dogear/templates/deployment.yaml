{{- include "dogear.check" . -}}
{{- $scheme := empty .Values.http.tlsSecret | ternary "HTTP" "HTTPS" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "dogear.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dogear.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  minReadySeconds: {{ int .Values.minReadySeconds }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "dogear.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "dogear.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/config: {{ include "dogear.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 30 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := pick .Values "affinity" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with .Values.spreadOver }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "dogear.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: dogear
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          workingDir: /etc/dogear
          args:
            - serve
            - --config=config/dogear.toml
            - --storage=replicated
            - --upstream={{ join "," .Values.upstream }}
            - --listen={{ .Values.bindAddress }}:{{ int .Values.port }}
            - --advertise={{ include "dogear.advertise" . }}
            - --http={{ .Values.bindAddress }}:{{ int .Values.http.port }}
            - --peer={{ hasPrefix "[" .Values.bindAddress | ternary "[$(POD_IP)]" "$(POD_IP)" }}:{{ int .Values.peerPort }}
            - --peer-secret-file=secret/peer-secret
            - --log-format={{ .Values.logFormat }}
            {{- with .Values.advertiseBrokers }}
            - --advertise-brokers={{ . }}
            {{- end }}
            {{- if .Values.tlsSecret }}
            - --tls-certificate=tls/tls.crt
            - --tls-key=tls/tls.key
            {{- end }}
            {{- if .Values.http.tlsSecret }}
            - --http-certificate=http-tls/tls.crt
            - --http-key=http-tls/tls.key
            {{- end }}
            {{- if .Values.proxyProtocol }}
            - --proxy-protocol
            {{- end }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            # A variable, so that commands under kubectl exec have it too.
            - name: DOGEAR_HTTP_TOKEN
              valueFrom:
                secretKeyRef:
                  name: {{ quote .Values.secret }}
                  key: admin-token
            # The key is there only while the peer secret is being changed.
            - name: DOGEAR_PEER_SECRET_PREVIOUS
              valueFrom:
                secretKeyRef:
                  name: {{ quote .Values.secret }}
                  key: peer-secret-previous
                  optional: true
          # The brokers' ports are left out, so that adding a broker restarts nothing.
          ports:
            - name: bootstrap
              containerPort: {{ int .Values.port }}
            - name: http
              containerPort: {{ int .Values.http.port }}
            - name: peer
              containerPort: {{ int .Values.peerPort }}
          # /healthz does not depend on the cluster, so an outage of Kafka restarts no pod.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 3
            terminationGracePeriodSeconds: 5 # The clients of a frozen pod wait until it is killed.
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          {{- if .Values.drainSeconds }}
          lifecycle:
            preStop:
              sleep:
                seconds: {{ int .Values.drainSeconds }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- $secrets := dict "secret" .Values.secret }}
          {{- range $folder, $name := dict "tls" .Values.tlsSecret "http-tls" .Values.http.tlsSecret }}
          {{- if $name }}
          {{- $_ := set $secrets $folder $name }}
          {{- end }}
          {{- end }}
          {{- range .Values.extraSecrets }}
          {{- $_ := set $secrets (printf "secrets/%s" .) . }}
          {{- end }}
          volumeMounts:
            - name: config
              mountPath: /etc/dogear/config
              readOnly: true
            {{- range $index, $folder := keys $secrets | sortAlpha }}
            - name: secret-{{ $index }}
              mountPath: /etc/dogear/{{ $folder }}
              readOnly: true
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "dogear.name" . }}
        {{- range $index, $folder := keys $secrets | sortAlpha }}
        - name: secret-{{ $index }}
          secret:
            secretName: {{ get $secrets $folder | quote }}
        {{- end }}
