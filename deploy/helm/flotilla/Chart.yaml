apiVersion: v2
name: flotilla
description: A fleet of gRPC services behind one MCP endpoint
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
