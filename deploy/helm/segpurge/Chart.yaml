apiVersion: v2
name: segpurge
description: Deletes the rows that match a SQL condition from Pinot, Iceberg and Delta tables
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
