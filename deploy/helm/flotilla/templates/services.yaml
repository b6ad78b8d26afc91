{{- range $name, $_ := include "flotilla.components" . | fromYaml }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "flotilla.metadata" (list $ $name) | nindent 2 }}
spec:
  {{- if ne $name "adapter" }}
  # A gRPC client keeps its connection, so it must see every pod to spread its calls.
  clusterIP: None
  {{- end }}
  selector:
    {{- include "flotilla.selector" (list $ $name) | nindent 4 }}
  ports:
    - {name: http, port: 7410, targetPort: http}
    {{- if ne $name "adapter" }}
    - {name: grpc, port: 7411, targetPort: grpc}
    {{- end }}
{{- end }}
