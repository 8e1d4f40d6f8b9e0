package main

import (
	"context"
	"log"

	"github.com/twmb/franz-go/pkg/kgo"
)

func franzGo(running context.Context, o *options) {
	report := func(change string) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, changed map[string][]int32) {
			rebalanced(change, changed[o.Topic])
		}
	}
	balancers := map[string]kgo.GroupBalancer{"eager": kgo.StickyBalancer(), "cooperative": kgo.CooperativeStickyBalancer()}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(o.brokers()...),
		kgo.ClientID(o.Name),
		kgo.ConsumerGroup(o.Group),
		kgo.ConsumeTopics(o.Topic),
		kgo.Balancers(balancers[o.Rebalancing]),
		kgo.DisableAutoCommit(),
		kgo.FetchMaxWait(milliseconds(100)),
		kgo.HeartbeatInterval(milliseconds(o.HeartbeatMs)),
		kgo.SessionTimeout(milliseconds(o.SessionMs)),
		kgo.RebalanceTimeout(milliseconds(o.RebalanceMs)),
		kgo.OnPartitionsAssigned(report("assigned")),
		kgo.OnPartitionsRevoked(report("revoked")),
		kgo.OnPartitionsLost(report("revoked")),
	)
	check(err)
	for running.Err() == nil {
		fetches := client.PollRecords(running, 1)
		fetches.EachError(func(_ string, _ int32, err error) { log.Println(err) })
		fetches.EachRecord(func(record *kgo.Record) {
			o.handle(int(record.Partition), record.Offset, record.Value)
			if err := client.CommitRecords(context.Background(), record); err != nil {
				log.Println(err)
			} else {
				committed(int(record.Partition), record.Offset+1)
			}
		})
	}
	client.Close()
}
