// A member of a group in one of three Go clients. harness/programs.py describes its argument and its output.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

type trouble struct {
	Kind      string
	Partition int
	Offset    int64
}

type options struct {
	Client, Bootstrap, Group, Topic, Name, Rebalancing string
	HeartbeatMs, SessionMs, RebalanceMs                int
	Trouble                                            *trouble
}

func milliseconds(count int) time.Duration { return time.Duration(count) * time.Millisecond }

func (o *options) brokers() []string { return strings.Split(o.Bootstrap, ",") }

// handle is the application's work on one record.
func (o *options) handle(partition int, offset int64, value []byte) {
	fmt.Println("record", partition, offset, string(value))
	if bad := o.Trouble; bad != nil && bad.Partition == partition && bad.Offset == offset {
		if bad.Kind == "crash" {
			os.Exit(3)
		}
		<-released
	}
}

var released = make(chan struct{})

func rebalanced(change string, partitions []int32) {
	fmt.Println(change, strings.Trim(fmt.Sprint(partitions), "[]"))
}

func committed(partition int, offset int64) { fmt.Println("committed", partition, offset) }

func check(err error) {
	if err != nil {
		fmt.Println("failed", err)
		os.Exit(1)
	}
}

func main() {
	var o options
	check(json.Unmarshal([]byte(os.Args[1]), &o))
	go func() {
		bufio.NewScanner(os.Stdin).Scan()
		close(released)
	}()
	running, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	clients := map[string]func(context.Context, *options){"kafka-go": kafkaGo, "sarama": saramaGroup, "franz-go": franzGo}
	clients[o.Client](running, &o)
}
