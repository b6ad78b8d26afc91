image: {repository: localhost/flotilla, tag: drill}
settings: |
  search.download = false
volumes:
  sources: {configMap: {name: shop}}
# This cluster's DNS has a TTL of 5 s.
defaults:
  minReadySeconds: 8
  resources:
    requests: {cpu: 10m, memory: 32Mi}
components:
  fabric:
    env: [{name: FLOTILLA_FABRIC__URL, value: "http://10.244.0.1:8080"}]
