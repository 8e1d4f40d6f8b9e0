"""Real Kafka brokers, real clients and a raw wire client, for checking dogear from the outside."""
