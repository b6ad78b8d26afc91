{{- if .Values.components.adapter.enabled }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "flotilla.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "flotilla.podDefaults" (list . 65532) | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: flotilla
      {{- include "flotilla.image" . | nindent 6 }}
      args: {{ ternary "[call, list_tools]" "[tools]" .Values.components.registry.enabled }}
      env:
        - name: FLOTILLA_SERVER
          value: {{ include "flotilla.scheme" . }}://{{ include "flotilla.name" . }}-adapter.{{ .Release.Namespace }}.svc:7410/mcp
        {{- if .Values.auth.enabled }}
        - name: FLOTILLA_TOKEN
          valueFrom:
            secretKeyRef: {name: {{ include "flotilla.authSecret" . }}, key: admin-key}
        {{- end }}
        {{- if .Values.tls.secretName }}
        - {name: FLOTILLA_TLS__CA, value: /tls/ca.crt}
      volumeMounts:
        - {name: tls, mountPath: /tls, readOnly: true}
        {{- end }}
      resources: {{ toJson .Values.defaults.resources }}
      securityContext:
        {{- include "flotilla.containerSecurity" . | nindent 8 }}
  {{- with .Values.tls.secretName }}
  volumes:
    - name: tls
      secret:
        secretName: {{ . }}
        items: [{key: ca.crt, path: ca.crt}]
  {{- end }}
{{- end }}
