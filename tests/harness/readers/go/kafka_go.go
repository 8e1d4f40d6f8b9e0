package main

import (
	"context"
	"fmt"
	"log"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/segmentio/kafka-go"
)

var partitionInLog = regexp.MustCompile(`partition:(\d+)`)

// generationLog reads rebalances from the log, since a Reader has no callbacks for them.
type generationLog struct {
	sync.Mutex
	owned []int32
}

func (g *generationLog) Printf(format string, arguments ...interface{}) {
	g.Lock()
	defer g.Unlock()
	if strings.HasPrefix(format, "subscribed to topics and partitions") {
		for _, found := range partitionInLog.FindAllStringSubmatch(fmt.Sprintf(format, arguments...), -1) {
			number, _ := strconv.Atoi(found[1])
			g.owned = append(g.owned, int32(number))
		}
		rebalanced("assigned", g.owned)
	} else if strings.HasPrefix(format, "stopped commit for group") {
		rebalanced("revoked", g.owned)
		g.owned = nil
	}
}

func kafkaGo(running context.Context, o *options) {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers:           o.brokers(),
		GroupID:           o.Group,
		Topic:             o.Topic,
		Dialer:            &kafka.Dialer{ClientID: o.Name},
		MaxWait:           milliseconds(100),
		HeartbeatInterval: milliseconds(o.HeartbeatMs),
		SessionTimeout:    milliseconds(o.SessionMs),
		RebalanceTimeout:  milliseconds(o.RebalanceMs),
		JoinGroupBackoff:  milliseconds(200),
		Logger:            &generationLog{},
		ErrorLogger:       log.Default(),
	})
	for running.Err() == nil {
		record, err := reader.FetchMessage(running)
		if err != nil {
			log.Println(err)
			continue
		}
		o.handle(record.Partition, record.Offset, record.Value)
		if err := reader.CommitMessages(context.Background(), record); err != nil {
			log.Println(err)
		} else {
			committed(record.Partition, record.Offset+1)
		}
	}
	check(reader.Close())
}
