{{- if include "flotilla.bundlesPostgres" . }}
{{- $bundled := .Values.database.bundled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "flotilla.metadata" (list . "postgres") | nindent 2 }}
spec:
  selector:
    {{- include "flotilla.selector" (list . "postgres") | nindent 4 }}
  ports:
    - {name: postgres, port: 5432}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "flotilla.metadata" (list . "postgres") | nindent 2 }}
spec:
  serviceName: {{ include "flotilla.name" . }}-postgres
  selector:
    matchLabels:
      {{- include "flotilla.selector" (list . "postgres") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "flotilla.selector" (list . "postgres") | nindent 8 }}
    spec:
      {{- include "flotilla.podDefaults" (list . 999) | nindent 6 }}
      containers:
        - name: postgres
          image: {{ quote $bundled.image }}
          args: [postgres, -c, max_connections=200]
          ports:
            - {name: postgres, containerPort: 5432}
          env:
            - {name: POSTGRES_USER, value: flotilla}
            - {name: PGDATA, value: /var/lib/postgresql/pgdata}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ include "flotilla.name" . }}-database, key: password}
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=flotilla]
            periodSeconds: 2
            timeoutSeconds: 2
          resources: {{ toJson $bundled.resources }}
          securityContext:
            {{- include "flotilla.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: scratch, mountPath: /var/run/postgresql, subPath: run}
            - {name: scratch, mountPath: /tmp, subPath: tmp}
      volumes:
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $bundled.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $bundled.storage }}}
{{- end }}
