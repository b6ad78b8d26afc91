{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "flotilla.metadata" (list . "metrics") | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "flotilla.fleetLabels" . | nindent 6 }}
  endpoints:
    - port: http
      scheme: {{ include "flotilla.scheme" . }}
      interval: {{ .Values.serviceMonitor.interval }}
      {{- with .Values.tls.secretName }}
      tlsConfig:
        serverName: {{ include "flotilla.name" $ }}-adapter.{{ $.Release.Namespace }}.svc
        ca:
          secret: {name: {{ . }}, key: ca.crt}
      {{- end }}
{{- end }}
