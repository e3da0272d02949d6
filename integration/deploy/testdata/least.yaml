image: {repository: registry.example/segpurge}
tables: {controller: "http://pinot-controller:9000"}
receipts: s3://records/purges
