{{- if .Values.ingress.enabled }}
{{- $ingress := .Values.ingress }}
{{- if not .Values.components.adapter.enabled }}
  {{- fail "ingress.enabled needs the adapter." }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "flotilla.metadata" (list . "adapter") | nindent 2 }}
  annotations: {{ toJson $ingress.annotations }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecretName }}
  tls:
    - {hosts: [{{ quote $ingress.host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ required "ingress.enabled needs ingress.host." $ingress.host | quote }}
      http:
        paths:
          # Not the probes or the metrics, which need no credentials.
          {{- range list "/mcp" "/.well-known/oauth-protected-resource" }}
          - path: {{ . }}
            pathType: {{ ternary "Prefix" "ImplementationSpecific" (eq . "/mcp") }}
            backend:
              service:
                name: {{ include "flotilla.name" $ }}-adapter
                port: {name: http}
          {{- end }}
{{- end }}
