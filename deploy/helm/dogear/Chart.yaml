apiVersion: v2
name: dogear
description: A Kafka proxy that keeps consumer groups and their offsets, in replicated mode
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.30.0-0" # for a preStop sleep without a shell
