"""Requests whose answers through dogear must equal those of Kafka itself. Every module here is collected."""
