package main

import (
	"context"
	"log"
	"time"

	"github.com/IBM/sarama"
)

type claimHandler struct{ *options }

func (h claimHandler) Setup(session sarama.ConsumerGroupSession) error {
	rebalanced("assigned", session.Claims()[h.Topic])
	return nil
}

func (h claimHandler) Cleanup(session sarama.ConsumerGroupSession) error {
	rebalanced("revoked", session.Claims()[h.Topic])
	return nil
}

func (h claimHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for record := range claim.Messages() {
		h.handle(int(record.Partition), record.Offset, record.Value)
		session.MarkMessage(record, "")
		session.Commit()
	}
	return nil
}

func saramaGroup(running context.Context, o *options) {
	config := sarama.NewConfig()
	config.ClientID = o.Name
	config.Version = sarama.V3_1_0_0
	config.Consumer.MaxWaitTime = milliseconds(100)
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Group.Heartbeat.Interval = milliseconds(o.HeartbeatMs)
	config.Consumer.Group.Session.Timeout = milliseconds(o.SessionMs)
	config.Consumer.Group.Rebalance.Timeout = milliseconds(o.RebalanceMs)
	group, err := sarama.NewConsumerGroup(o.brokers(), o.Group, config)
	check(err)
	for running.Err() == nil {
		if err := group.Consume(running, []string{o.Topic}, claimHandler{o}); err != nil {
			log.Println(err)
			time.Sleep(milliseconds(200))
		}
	}
	check(group.Close())
}
