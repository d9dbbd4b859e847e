{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: baton-metrics
  namespace: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: baton
    app.kubernetes.io/component: controller
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: baton
    app.kubernetes.io/component: controller
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: baton
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson .Values.serviceMonitor.labels }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: baton
      app.kubernetes.io/component: controller
  endpoints:
    - port: metrics
{{- end }}
{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: baton-sidecars
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  {{- /* Injected pods share no label, only the name of this port. */}}
  namespaceSelector: {any: true}
  selector: {}
  podMetricsEndpoints:
    - port: baton-metrics
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: baton
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson .Values.prometheusRule.labels }}
spec:
  {{- include "baton.read" (list $ "alerts.yaml") | fromJsonArray | first | toYaml | nindent 2 }}
{{- end }}
