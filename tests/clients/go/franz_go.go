package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
)

type franzGo struct{}

var franzGoCodecs = map[string]kgo.CompressionCodec{
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

var franzGoBalancers = map[string]kgo.GroupBalancer{
	"eager":       kgo.RangeBalancer(),
	"cooperative": kgo.CooperativeStickyBalancer(),
}

func franzGoOptions(brokers []string, more ...kgo.Opt) []kgo.Opt {
	return append(more,
		kgo.SeedBrokers(brokers...),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelInfo, nil)),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.SessionTimeout(sessionTimeout),
		kgo.HeartbeatInterval(heartbeatInterval),
	)
}

func (franzGo) producer(brokers []string, topic, codec string) func([]record) {
	client := must(kgo.NewClient(franzGoOptions(brokers, kgo.ProducerBatchCompression(franzGoCodecs[codec]))...))
	headers := []kgo.RecordHeader{{Key: "codec", Value: []byte(codec)}}
	return func(records []record) {
		var round []*kgo.Record
		for _, each := range records {
			round = append(round, &kgo.Record{Topic: topic, Key: each.key, Value: each.value, Headers: headers})
		}
		check(client.ProduceSync(context.Background(), round...).FirstErr())
	}
}

func (franzGo) consume(running context.Context, brokers []string, topic, group, rebalancing string) {
	report := func(event string) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, moved map[string][]int32) { sayPartitions(event, moved[topic]) }
	}
	client := must(kgo.NewClient(franzGoOptions(brokers,
		kgo.ConsumeTopics(topic),
		kgo.ConsumerGroup(group),
		kgo.Balancers(franzGoBalancers[rebalancing]),
		kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(report("assigned")),
		kgo.OnPartitionsRevoked(report("revoked")),
	)...))
	defer client.Close()
	for {
		fetches := client.PollFetches(running)
		if running.Err() != nil {
			return
		}
		check(fetches.Err())
		fetches.EachRecord(func(each *kgo.Record) { sayRecord(each.Headers[0].Value, each.Key, each.Value) })
		check(client.CommitUncommittedOffsets(context.Background()))
	}
}

func (franzGo) transact(brokers []string, from, to, group string) {
	session := must(kgo.NewGroupTransactSession(
		franzGoOptions(brokers, kgo.TransactionalID(group), kgo.ConsumerGroup(group), kgo.ConsumeTopics(from))...,
	))
	defer session.Close()
	always := context.Background()
	eachLine(func(outcome string) {
		// After an abort, the session itself goes back to the committed offsets.
		fetches := session.PollRecords(always, 1)
		check(fetches.Err())
		read := fetches.Records()[0]
		check(session.Begin())
		copied := &kgo.Record{Topic: to, Key: read.Key, Value: read.Value, Headers: read.Headers}
		check(session.ProduceSync(always, copied).FirstErr())
		commit := outcome == "commit"
		if must(session.End(always, kgo.TransactionEndTry(commit))) != commit {
			log.Panic("the session aborted by itself")
		}
		fmt.Println("ended")
	})
}
